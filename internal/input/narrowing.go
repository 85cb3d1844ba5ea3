package input

import (
	"fmt"
	"slices"

	"github.com/kpol-dev/kpol/internal/cluster"
	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/outcome"
)

// narrowing makes a run for a commit a whole run on a part of the manifests. What admission reads is not foretold: the
// store notes it, and the part grows until nothing that was looked for lies outside. So its results are those of a whole run.
type narrowing struct {
	*reading
	changed []*kube.Object
	parts   []*part // one for each cluster
}

// part is what is admitted, and what is judged, of one cluster.
type part struct {
	whole   *Cluster
	lookups lookups
	needs   *needs
	// placed holds the whole's manifests, each in its namespace.
	placed []*kube.Object
	// earlier holds what the commit's files gave before.
	earlier []*kube.Object
	// records holds those of the last round: of today's manifests and then, if it was played, of the earlier ones.
	records []*outcome.Record
	judged  *judged
}

func (r *reading) narrow() *narrowing {
	r.dropUnaffectedUnits(r.impact.change, r.impact.affects)
	n := &narrowing{reading: r, changed: r.repository.Resources.All().Objects}
	for _, c := range r.clusters {
		p := &part{lookups: c.lookups()}
		p.needs = c.newNeeds(p.lookups)
		if !r.impact.Spares {
			p.needs.add(cluster.Query{})
		}
		n.parts = append(n.parts, p)
	}
	n.takeClusters()
	n.settle()
	return n
}

func (n *narrowing) takeClusters() {
	for i, c := range n.clusters {
		blank, p := cluster.New(c.Options), n.parts[i]
		p.whole, p.placed = c, make([]*kube.Object, len(c.Manifests))
		homes := map[string]bool{}
		for j, o := range c.Manifests {
			p.placed[j], homes[o.Home()] = blank.Place(o), true
		}
		p.earlier = slices.Concat(n.impact.past.lost, kube.Filter(n.impact.past.replaced, func(o *kube.Object) bool { return homes[o.Home()] }))
	}
}

// play implements Inputs.Play.
func (n *narrowing) play(in *Inputs, run func(*Inputs) []*outcome.Record) []*outcome.Record {
	withPast := false
	for images := in.Images; ; in.Images = images {
		records := run(in)
		for i, p := range n.parts {
			p.records = []*outcome.Record{records[i]}
		}
		if withPast = withPast || slices.ContainsFunc(n.parts, (*part).needsPast); withPast {
			for i, record := range run(n.earlierInputs()) {
				n.parts[i].records = append(n.parts[i].records, record)
			}
		}
		if !n.widen() {
			n.conclude(in, records)
			return records
		}
		*in = *n.inputs()
	}
}

// needsPast reports whether it matters what Kyverno wrote before the commit, or made of the objects that it affects.
func (p *part) needsPast() bool {
	shown := kube.Filter(p.placed, func(o *kube.Object) bool { return p.judged.shown[o.Copy()] })
	return len(p.earlier) > 0 && len(shown) < len(p.placed) && (p.judged.hasReaders || slices.ContainsFunc(slices.Concat(p.earlier, shown), p.needs.mayTrigger))
}

// settle finds what is judged, and builds all that is needed. It reports whether it built anything.
func (n *narrowing) settle() (built bool) {
	for ; ; built = true {
		changed := slices.Concat(n.changed, n.movedNamesakes())
		for _, p := range n.parts {
			p.judged = p.judge(changed, n.impact.past.gained)
			p.needs.add(p.judged.reach...)
		}
		// Only the one cluster without a name has spared roots. Any of them may have a namesake.
		if n.spared() == 0 || !n.buildFor(n.parts[0].needs.all) && (!n.judgesMoved() || !n.buildAll()) {
			return built
		}
		n.clusters = n.formClusters()
		n.takeClusters()
	}
}

// widen learns from a run, and reports whether it left out something that it needed.
func (n *narrowing) widen() bool {
	admitted := func() (count int) {
		for _, p := range n.parts {
			count += len(p.admitted())
		}
		return count
	}
	before := admitted()
	for _, p := range n.parts {
		p.needs.addAsked()
	}
	return n.settle() || admitted() > before
}

func (p *part) admitted() (manifests []*kube.Object) {
	for i, o := range p.placed {
		if p.needs.fit(o) {
			manifests = append(manifests, p.whole.Manifests[i])
		}
	}
	return manifests
}

func (n *narrowing) inputs() *Inputs {
	in := n.reading.inputs()
	in.Partial, in.narrowing, in.Clusters = true, n, nil
	for _, p := range n.parts {
		c := *p.whole
		c.Manifests, c.asked = p.admitted(), &p.needs.asked
		in.Clusters = append(in.Clusters, &c)
	}
	return in
}

// earlierInputs is inputs as they were before the commit.
func (n *narrowing) earlierInputs() *Inputs {
	in, isChanged := n.inputs(), copiesOf(n.changed)
	for i, c := range in.Clusters {
		c.Manifests = append(kube.Filter(c.Manifests, func(o *kube.Object) bool { return !isChanged[o.Copy()] }), n.parts[i].earlier...)
	}
	return in
}

// conclude cuts the records down to what is judged.
func (n *narrowing) conclude(in *Inputs, records []*outcome.Record) {
	all := 0
	for i, p := range n.parts {
		p.judged.cutDown(records[i])
		in.Unjudged = append(in.Unjudged, kube.Filter(p.placed, func(o *kube.Object) bool { return !p.judged.shown[o.Copy()] })...)
		all += len(p.placed)
	}
	note := fmt.Sprintf("changed: %s, affecting %d of %s", diag.Count(len(n.impact.Paths), "path", "paths"), all-len(in.Unjudged), diag.Count(all, "object", "objects"))
	if n.spared() > 0 {
		note += ", and nothing in " + diag.Count(n.spared(), "other kustomization", "other kustomizations")
	}
	in.Notes, in.narrowing = append(in.Notes, note), nil
}

func (n *narrowing) judgesMoved() bool {
	p, test := n.parts[0], n.impact.MayHaveMoved
	return test != nil && slices.ContainsFunc(p.placed, func(o *kube.Object) bool { return p.judged.shown[o.Copy()] && test(o) })
}

// movedNamesakes returns the manifests that may have moved, and have the key of a changed one that may have.
func (n *narrowing) movedNamesakes() (moved []*kube.Object) {
	if n.impact.MayHaveMoved == nil {
		return nil
	}
	isChanged, wanted := copiesOf(n.changed), map[kube.Key]bool{}
	for _, p := range n.parts {
		for _, o := range kube.Filter(p.placed, n.impact.MayHaveMoved) {
			moved, wanted[o.Key] = append(moved, o), wanted[o.Key] || isChanged[o.Copy()]
		}
	}
	return kube.Filter(moved, func(o *kube.Object) bool { return wanted[o.Key] })
}

func copiesOf(objects []*kube.Object) map[kube.Copy]bool {
	copies := make(map[kube.Copy]bool, len(objects))
	for _, o := range objects {
		copies[o.Copy()] = true
	}
	return copies
}
