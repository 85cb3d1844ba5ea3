package input

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kpol-dev/kpol/internal/cluster"
	"github.com/kpol-dev/kpol/internal/cluster/apiserver"
	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/input/fixture"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

// configure makes a cluster use the stand-ins, and returns the objects that they describe.
func (s StandIns) configure(opts *cluster.Options, problems *diag.List) ([]*kube.Object, error) {
	values := fixture.ReadValues(s.ValuesFile, problems)
	values.Set = map[string]any{}
	for _, assignment := range s.Set {
		name, text, ok := strings.Cut(assignment, "=")
		if !ok {
			return nil, fmt.Errorf("--set %q is not NAME=VALUE", assignment)
		}
		values.Set[name] = text
	}
	values.Configure(opts)
	opts.Client.Operation = values.Operation("", "")
	if known := []rule.Operation{"", rule.Create, rule.Update, rule.Delete, rule.Connect}; !slices.Contains(known, opts.Client.Operation) {
		return nil, fmt.Errorf("request.operation is %q, but must be CREATE, UPDATE, DELETE or CONNECT", opts.Client.Operation)
	}
	opts.Client.User = cmp.Or(fixture.ReadUser(s.UserFile, problems), &rule.User{Name: "kpol", Groups: []string{"system:authenticated"}})

	context := fixture.ReadContext(s.ContextFile, problems)
	context.Configure(opts, problems)
	return append(values.NamespaceObjects(), context.Objects(problems)...), nil
}

func (r *reading) readKyvernoConfig(file string, opts *cluster.Options) {
	if file == "" {
		return
	}
	configMaps := kube.Filter(r.take(r.files.Load([]string{file})), func(o *kube.Object) bool { return o.Kind == "ConfigMap" })
	if len(configMaps) != 1 {
		r.problems.Errorf(diag.InFile(file, 0), diag.CodeInput, "--kyverno-config needs one ConfigMap, and found %d", len(configMaps))
		return
	}
	opts.Admission.Filters = apiserver.ParseFilters(value.MapAt(configMaps[0].Tree(), "data"))
}
