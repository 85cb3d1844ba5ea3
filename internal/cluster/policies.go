package cluster

import (
	"slices"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
)

// Policies returns the installed policies.
func (c *Cluster) Policies() []*rule.Policy { return c.server.Policies.Policies }

// Compile returns the policies among docs that the cluster would take, and installs nothing.
func (c *Cluster) Compile(docs []*kube.Object) ([]*rule.Policy, diag.List) {
	set, problems := c.server.Compile(docs)
	return set.Policies, problems
}

// Install makes docs the cluster's policies, exceptions and bindings, and lets the
// controllers react to the difference. What a cluster would refuse is reported,
// and an earlier version of it stays.
func (c *Cluster) Install(docs []*kube.Object) diag.List {
	set, problems := c.server.Compile(docs)
	earlier := c.server.Policies
	retargeted := map[kube.Key][]string{}
	accepted, refused := slices.Clone(docs), false
	for i, doc := range docs {
		key := c.Place(doc).Key
		old := earlier.Policy(key)
		if old == nil {
			continue
		}
		var err error
		retargeted[key], err = engine.CheckUpdate(old.Object, doc)
		if problems.Add(doc.Pos(), diag.CodePolicy, err); err != nil || set.Policy(key) == nil {
			accepted[i], refused = old.Object, true
		}
	}
	if refused {
		set, _ = c.server.Compile(accepted)
	}
	c.server.Policies = set
	c.background.PoliciesChanged(earlier, retargeted)
	c.background.Drain()
	return problems
}
