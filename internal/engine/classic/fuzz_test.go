package classic

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/testkit/worldtest"
	"github.com/kpol-dev/kpol/internal/value"
)

// FuzzCompile checks that a document is compiled or refused with a place, and that what compiles can be run.
func FuzzCompile(f *testing.F) {
	for _, tt := range verdictCases() {
		f.Add(clusterPolicy("", tt.rule))
	}
	for _, tt := range refusalCases() {
		f.Add(tt.text)
	}
	objects := worldtest.Parse(f, pod+"\n---\n"+deployment)
	f.Fuzz(func(t *testing.T, text string) {
		var tree map[string]any
		if yaml.Unmarshal([]byte(text), &tree) != nil || tree == nil {
			return
		}
		before := value.Clone(tree)
		doc := kube.New(tree, nil)
		policy, problems := compileAny(doc)
		if IsPolicy(doc) && (policy == nil) != problems.HasErrors() {
			t.Fatalf("%s compiles to %v with the problems %v", text, policy, problems.Err())
		}
		for _, problem := range problems {
			if problem.Message == "" || problem.Code == "" {
				t.Errorf("%s has the problem %+v, which says nothing", text, problem)
			}
		}
		if policy != nil {
			runAll(t, policy, objects)
		}
		if !value.Equal(tree, before) {
			t.Errorf("%s was changed to %s", text, value.JSON(tree))
		}
	})
}

// compileAny compiles a document of any classic kind. Only a policy has a result.
func compileAny(doc *kube.Object) (policy *rule.Policy, problems diag.List) {
	switch {
	case IsPolicy(doc):
		return new(Compiler).Compile(doc)
	case IsCompanion(doc):
		_, problems = NewCompiler([]*kube.Object{doc}, rule.Options{})
	case IsGlobal(doc):
		_, problems = CompileGlobal(doc)
	}
	return nil, problems
}

func runAll(t *testing.T, policy *rule.Policy, objects []*kube.Object) {
	t.Helper()
	for _, object := range objects {
		before := value.Clone(object.Tree())
		for _, r := range policy.Rules {
			env := (&worldtest.World{Objects: objects}).Create(object)
			if first, second := summary(r.Eval(env)), summary(r.Eval(env)); first != second {
				t.Errorf("%s on %s gives %q, and then %q", value.JSON(policy.Tree()), object, first, second)
			}
		}
		if !value.Equal(object.Tree(), before) {
			t.Fatalf("%s changed %s in place", value.JSON(policy.Tree()), object)
		}
	}
}
