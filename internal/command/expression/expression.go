// Package expression evaluates JMESPath and CEL as a policy would.
package expression

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/celenv"
	"github.com/kpol-dev/kpol/internal/engine/jp"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/engine/vars"
	"github.com/kpol-dev/kpol/internal/input"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

// Language is one of the two languages of policies.
type Language struct {
	evaluate func(source string, doc any, env *rule.Env) (any, error)
	// Functions describes the language's functions, a line at a time.
	Functions func() []string
}

// JMESPath returns the language of classic policies.
func JMESPath() Language { return Language{evaluateJP, jpFunctions} }

// CEL returns the language of the CEL kinds.
func CEL() Language { return Language{evaluateCEL, celFunctions} }

// Options describe a run.
type Options struct {
	Input    input.Options // but for its Sources
	Language Language
	Source   string
	File     string // of the documents; "-" for standard input, "" for one empty document
}

// Result is the expression's value for each document on which it has one.
type Result struct {
	JSON     bytes.Buffer
	Problems diag.List
}

// Run evaluates the expression in the request that creates each document.
func Run(opts Options) (*Result, error) {
	docs, err := input.LoadDocuments(opts.Input, opts.File)
	if err != nil {
		return nil, err
	}
	result := &Result{Problems: docs.Problems}
	c := docs.Cluster.Start(&result.Problems)
	encoder := json.NewEncoder(&result.JSON)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	for _, doc := range docs.Each {
		v, err := opts.Language.evaluate(opts.Source, doc.Tree, c.CreationEnv(kube.New(value.MapAt(doc.Tree), doc.Source)))
		if err == nil {
			err = encoder.Encode(v)
		}
		result.Problems.Add(diag.Pos{Source: doc.Source}, diag.CodeExpression, err)
	}
	return result, nil
}

func evaluateCEL(source string, _ any, env *rule.Env) (any, error) {
	return celenv.Evaluate(source, env)
}

func evaluateJP(source string, doc any, env *rule.Env) (any, error) {
	if inner := vars.Find(source); len(inner) == 1 && strings.HasPrefix(source, "{{") && strings.HasSuffix(source, "}}") {
		source = inner[0].Source // pasted from a policy
	}
	expr, err := jp.Compile(source)
	if err != nil {
		return nil, err
	}
	scope := vars.NewScope(env, &rule.Meta{Policy: &rule.Policy{Object: &kube.Object{}}})
	if slices.ContainsFunc(expr.Paths(), func(path value.Path) bool {
		return len(path) > 0 && slices.Contains(vars.Builtins(), path[0]) && value.MapAt(doc)[path[0]] == nil
	}) {
		doc = scope
	}
	return expr.Search(doc, scope)
}

func jpFunctions() (lines []string) {
	for _, function := range jp.Functions() {
		lines = append(lines, function.Signature, "    "+function.Doc)
	}
	return lines
}

func celFunctions() (lines []string) {
	for _, function := range celenv.Functions() {
		lines = append(lines, function.Signatures...)
	}
	return lines
}
