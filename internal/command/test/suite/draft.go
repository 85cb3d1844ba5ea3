package suite

import (
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/kpol-dev/kpol/internal/cluster"
	"github.com/kpol-dev/kpol/internal/command/test/testrun"
	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/kube/redact"
	"github.com/kpol-dev/kpol/internal/value"
)

// FileName is the name of a suite's file.
const FileName = "kyverno-test.yaml"

const draftHeader = "# These expectations are what the policies do today, not what they should do. Review each one.\n"

// Files are the inputs of a new suite, relative to its folder.
type Files struct {
	Policies, Exceptions, Resources []string
}

// Draft returns, by name, the files of a suite for dir that expects today's results.
func Draft(dir string, inputs Files, base cluster.Options) (map[string][]byte, diag.List) {
	r := newRunner(dir, &testrun.Test{}, Options{Cluster: base})
	r.spec = testSpec{Policies: inputs.Policies, Exceptions: inputs.Exceptions, Resources: inputs.Resources}
	if r.setUp(); r.test.Problems.HasErrors() {
		return nil, r.test.Problems
	}
	d := draft{objects: map[string][]*kube.Object{}}
	for _, policy := range r.cluster.Policies() {
		for _, s := range r.subjects {
			for _, f := range findingsOf(&row{}, policy, s, r.review(s, policy, "")) {
				d.expect(f, &r.test.Problems)
			}
		}
	}
	if len(d.rows) == 0 {
		r.test.Problems.Errorf(diag.Pos{}, diag.CodeInput, "no rule matches any of the resources, so there is nothing to expect")
	}
	test := map[string]any{
		"apiVersion": "cli.kyverno.io/v1alpha1", "kind": "Test", "metadata": map[string]any{"name": "kyverno-test"},
		"policies": inputs.Policies, "resources": inputs.Resources, "results": d.rows,
	}
	if len(inputs.Exceptions) > 0 {
		test["exceptions"] = inputs.Exceptions
	}
	files := map[string][]byte{FileName: appendYAML([]byte(draftHeader), test, &r.test.Problems)}
	for name, objects := range d.objects {
		for _, o := range objects {
			files[name] = appendYAML(append(files[name], "---\n"...), o.Tree(), &r.test.Problems)
		}
	}
	return files, r.test.Problems
}

func appendYAML(out []byte, tree any, problems *diag.List) []byte {
	text, err := yaml.Marshal(tree)
	problems.Add(diag.Pos{}, diag.CodeValue, err)
	return append(out, text...)
}

type draft struct {
	rows    []map[string]any
	objects map[string][]*kube.Object // expected ones, by file
}

func (d *draft) expect(f finding, problems *diag.List) {
	meta := f.result.Rule
	if f.result.Status == rule.Error {
		problems.Warnf(meta.Pos, diag.CodeValue, "%s on %s is left out, since it needs values or objects that you must add: %s",
			meta.ID(), f.object, redact.Text(f.result.Message, f.object))
		return
	}
	expected := map[string]any{"policy": meta.Policy.Path(), "kind": f.object.Kind, "result": f.result.Status.String()}
	if meta.Policy.Family == rule.Classic {
		expected["rule"] = meta.Written
	} else {
		expected["is"+strings.TrimPrefix(meta.Policy.Kind, "Namespaced")] = true
	}
	// keep names a file after the policy, whose name is safe there; a rule's need not be.
	keep := func(field, suffix string, objects ...*kube.Object) {
		name := path.Base(meta.Policy.Name) + "-" + strings.ToLower(meta.Policy.Kind) + suffix
		for _, o := range objects {
			for slices.ContainsFunc(d.objects[name+".yaml"], func(k *kube.Object) bool { return k.Key == o.Key && !value.Equal(k.Tree(), o.Tree()) }) {
				name += "_"
			}
		}
		name += ".yaml"
		expected[field] = name
		for _, o := range objects {
			if !slices.ContainsFunc(d.objects[name], func(k *kube.Object) bool { return k.Key == o.Key }) {
				d.objects[name] = append(d.objects[name], o)
			}
		}
	}
	if f.result.Details().Patched != nil {
		keep("patchedResources", "-patched", f.after)
	}
	if effects := f.result.Details().Effects; len(effects) > 0 && meta.Phase == rule.Generate {
		var generated []*kube.Object
		for _, effect := range effects {
			generated = append(generated, effect.Object)
		}
		keep("generatedResource", "-generated", generated...)
	}
	d.add(expected, f.object.Path())
}

// add lists the resource in the row that expects the same, or in a new one.
func (d *draft) add(expected map[string]any, resource string) {
	i := slices.IndexFunc(d.rows, func(row map[string]any) bool { return value.Equal(value.Without(row, "resources"), expected) })
	if i < 0 {
		i, d.rows = len(d.rows), append(d.rows, expected)
	}
	d.rows[i]["resources"] = append(value.ListAt(d.rows[i], "resources"), resource)
}
