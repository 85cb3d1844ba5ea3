package celenv

import (
	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
	"k8s.io/apiserver/pkg/cel/library"
)

// cel-go's cost tracker makes every step several times slower. So an expression
// first runs under a meter that counts only what can run away: loops, and calls
// that make values grow. The few that pass meterLimit run again under the tracker.
const (
	costLimit   = 1_000_000 // Kubernetes' budget for one expression
	meterLimit  = 20_000
	sizePerStep = 16
)

func planTracked(tree *ast.AST, options ...cel.EvalOption) (cel.Program, error) {
	return environment().PlanProgram(tree, cel.EvalOptions(options...), cel.CostTracking(&library.CostEstimator{}),
		cel.CostLimit(costLimit), cel.CostTrackerOptions(interpreter.PresenceTestHasCost(false)))
}

func planMetered(tree *ast.AST) (cel.Program, error) {
	meters := map[int64]meter{}
	visit(tree.Expr(), func(e ast.Expr) {
		switch e.AsCall().FunctionName() {
		case operators.Add, "replace", "regex.replace", "join", "format", "flatten", "lists.range":
			if _, isStep := meters[e.ID()]; !isStep {
				meters[e.ID()] = meter{grows: true}
			}
		}
		if loop := e.AsComprehension(); e.Kind() == ast.ComprehensionKind && loop.LoopStep().Kind() == ast.CallKind {
			meters[loop.LoopStep().ID()] = meter{}
		}
	})
	if loop, ok := decidingLoop(tree.Expr()); ok {
		meters[loop.LoopStep().ID()] = meter{item: loop.IterVar()}
	}
	return environment().PlanProgram(tree, cel.EvalOptions(cel.OptOptimize),
		cel.CustomDecoratorV2(func(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
			m, ok := meters[node.ID()]
			if !ok {
				return node, nil
			}
			m.InterpretableV2 = node
			return &m, nil
		}))
}

// meter counts the evaluations of a loop's step, or the size of a call's result.
type meter struct {
	interpreter.InterpretableV2
	grows bool
	item  string // the variable of the deciding loop, whose last value a failure is blamed on
}

func (m *meter) Eval(activation interpreter.Activation) ref.Val {
	return m.Exec(interpreter.AsFrame(activation))
}

func (m *meter) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	result := m.InterpretableV2.Exec(frame)
	steps := 1
	if m.grows {
		if steps = sizeOf(result) / sizePerStep; steps == 0 {
			return result
		}
	}
	self, _ := frame.ResolveName(meterName)
	run := self.(*Run)
	if m.item != "" {
		run.lastItem, _ = frame.ResolveName(m.item)
	}
	if run.steps += steps; run.steps > meterLimit {
		panic(interpreter.EvalCancelledError{Cause: interpreter.CostLimitExceeded}) // Program.Eval recovers
	}
	return result
}

func sizeOf(v ref.Val) int {
	switch v := v.(type) {
	case types.String:
		return len(v)
	case traits.Sizer:
		size, _ := v.Size().(types.Int)
		return int(size)
	}
	return 0
}
