package workload

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"sync"

	"github.com/kpol-dev/kpol/internal/cluster/apiserver"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/parallel"
	"github.com/kpol-dev/kpol/internal/value"
)

// Deriver plays the controllers that create objects for workloads. It has one of each sort
// admitted, stores none, and reports on the workload what that finds.
type Deriver struct {
	server    *apiserver.Server
	workloads map[kube.Key][]*workload // with a copy for each definition
	// shares holds those of the stored workloads that a quota has asked about.
	shares sync.Map // *kube.Object to []quota.Share
}

// workload is one that a request wrote.
type workload struct {
	review *rule.Review // the latest
	// old is what the store held when the deriver last ran, or nil.
	old *kube.Object
	// manifest is the workload before mutators changed it; nil if none did.
	manifest *kube.Object
	mutators []*rule.Meta
	reshaped bool // see apiserver.Request
	// fresh says that it was written since the deriver last ran, and unfit that a quota had no room for it then.
	fresh, unfit bool
	// These last only while the deriver runs: what is derived, and what would be without policies.
	lineage, innocent lineage
	validated         bool // whether innocent went through validation
}

// NewDeriver returns a deriver for the server, which must be told to watch.
func NewDeriver(server *apiserver.Server) *Deriver {
	return &Deriver{server: server, workloads: map[kube.Key][]*workload{}}
}

// Forget drops one copy of a workload.
func (d *Deriver) Forget(o *kube.Object) {
	if gone := d.find(o); gone != nil {
		d.workloads[o.Key] = slices.DeleteFunc(d.workloads[o.Key], func(w *workload) bool { return w == gone })
	}
}

// Observe is the deriver's watcher.
func (d *Deriver) Observe(r *apiserver.Request) {
	if r.Deletes() {
		delete(d.workloads, r.Stored.Key)
	}
	if r.Object == nil || r.Subresource != "" || !d.derivesFrom(r.Object) {
		return
	}
	w := d.find(r.Object)
	if w == nil {
		w = &workload{}
		replaced := d.find(r.Stored)
		w.unfit = replaced != nil && replaced.unfit
		if replaced != nil && !replaced.fresh { // else it is a second copy in one batch
			d.Forget(r.Stored)
		}
		d.workloads[r.Object.Key] = append(d.workloads[r.Object.Key], w)
	}
	if !w.fresh {
		w.old, w.manifest, w.mutators, w.reshaped = r.Stored, nil, nil, false
	}
	if w.manifest == nil {
		w.manifest = r.Written
	}
	w.review, w.fresh, w.mutators, w.reshaped = r.Review, true, append(w.mutators, r.Review.Mutators()...), w.reshaped || r.Reshaped
}

func (d *Deriver) find(o *kube.Object) *workload {
	if o != nil {
		for _, w := range d.workloads[o.Key] {
			if w.review.Object.Copy() == o.Copy() {
				return w
			}
		}
	}
	return nil
}

// Run derives from the workloads that were written since it last ran, and adds what it finds to their reviews.
func (d *Deriver) Run() { d.run(d.pick(func(w *workload) bool { return w.fresh })) }

// RunAll is Run, and also derives anew from the workloads that stand, since the policies and
// objects around them may have changed. What it finds about those is in further reviews.
func (d *Deriver) RunAll() {
	standing := d.pick(func(w *workload) bool { return !w.fresh })
	earlier, objects := make([]*rule.Review, len(standing)), make([]*kube.Object, len(standing))
	for i, w := range standing {
		earlier[i], objects[i] = w.review, w.review.Object
	}
	// A rehearsal tells what the workload itself is blamed for today, which is not to be repeated.
	for i, review := range d.server.Rehearse(objects) {
		review.Object, review.Warnings = objects[i], slices.Clone(earlier[i].Warnings)
		standing[i].review, standing[i].old = review, objects[i]
	}
	d.run(d.pick(func(*workload) bool { return true }))
	for i, w := range standing {
		found := &rule.Review{Operation: rule.Create, Submitted: objects[i], Object: objects[i], Warnings: w.review.Warnings[len(earlier[i].Warnings):]}
		for _, result := range w.review.Results {
			if result.Derived() != "" {
				d.server.AddResult(found, result)
			}
		}
		if len(found.Results)+len(found.Warnings) > 0 {
			d.server.Log.Reviews = append(d.server.Log.Reviews, found)
		}
	}
}

// Rehearse adds to the reviews of creations that were only tried what it finds of their descendants, short of quotas.
func (d *Deriver) Rehearse(reviews []*rule.Review) {
	parallel.For(d.server.Workers, len(reviews), func(i int) {
		if review := reviews[i]; !review.Denied() && d.derivesFrom(review.Object) {
			d.judge(&workload{review: review, manifest: review.Submitted, mutators: review.Mutators(), reshaped: true}, &sync.Map{})
		}
	})
}

func (d *Deriver) derivesFrom(o *kube.Object) bool {
	return controllerOf(o) != nil && !d.server.Admission.Version.Lacks(nil, o.GVK())
}

// pick returns some of the workloads, in their order.
func (d *Deriver) pick(wanted func(*workload) bool) []*workload {
	picked := slices.DeleteFunc(slices.Concat(slices.Collect(maps.Values(d.workloads))...), func(w *workload) bool { return !wanted(w) })
	slices.SortFunc(picked, func(a, b *workload) int { return kube.Order(a.review.Object, b.review.Object) })
	return picked
}

// batchSize is about how many workloads have their descendants in memory at once. A namespace is never split.
const batchSize = 128

func (d *Deriver) run(workloads []*workload) {
	var busy sync.Map // of policies
	for len(workloads) > 0 {
		var batch []*workload
		var namespaces [][]*workload
		for len(workloads) > 0 && len(batch) < batchSize {
			name := workloads[0].review.Object.Namespace
			n := sort.Search(len(workloads), func(i int) bool { return workloads[i].review.Object.Namespace > name })
			if batch = append(batch, workloads[:n]...); d.server.HasQuota(name) {
				namespaces = append(namespaces, workloads[:n])
			}
			workloads = workloads[n:]
		}
		parallel.For(d.server.Workers, len(batch), func(i int) { d.judge(batch[i], &busy) })
		parallel.For(d.server.Workers, len(namespaces), func(i int) { d.fit(namespaces[i]) })
		for _, w := range batch {
			d.server.Compact(w.review)
			w.fresh, w.old, w.lineage, w.innocent = false, nil, nil, nil
		}
	}
	for policy := range busy.Range {
		d.server.Log.SawDerived = append(d.server.Log.SawDerived, policy.(*rule.Policy).Key)
	}
}

// judge has a workload's descendants admitted, short of quotas, and notes the policies that have a word on them.
func (d *Deriver) judge(w *workload, busy *sync.Map) {
	w.lineage = d.derive(w)
	for _, descendant := range w.lineage {
		d.report(w, descendant)
		for _, result := range descendant.Review.Results {
			busy.LoadOrStore(result.Rule.Policy, true)
		}
	}
	if !d.server.HasQuota(w.review.Object.Namespace) {
		w.lineage, w.innocent = nil, nil
	}
}

func (d *Deriver) derive(w *workload) lineage {
	return derive(d.server, w.review.Object, func(c child, above lineage) *apiserver.Request {
		return d.server.Try(c.object, apiserver.Controller{
			User: c.user(), Traced: w.review.Trace != nil,
			Culprits: func(objection apiserver.Objection) []*rule.Meta {
				if suspects := w.suspects(objection, above); suspects != nil && objection.GoesBeyond(d.unmutated(w, objection.Check).objectionsTo(c.object.Kind)) {
					return suspects
				}
				return nil
			},
		})
	})
}

// suspects returns the mutations of a workload and of some descendants, or nil if they cannot have brought an objection about.
func (w *workload) suspects(objection apiserver.Objection, among lineage) []*rule.Meta {
	if !objection.MayComeOf(w.reshaped || slices.ContainsFunc(among, func(d *descendant) bool { return d.Reshaped })) {
		return nil
	}
	return slices.Concat(w.mutators, among.mutators())
}

// unmutated returns what would be derived from a workload if there were no policy, with the objections of a check at least.
func (d *Deriver) unmutated(w *workload, check string) lineage {
	if validate := check == apiserver.CheckValidation; w.innocent == nil || validate && !w.validated {
		w.innocent, w.validated = unmutated(d.server, cmp.Or(w.manifest, w.review.Object), validate), validate
	}
	return w.innocent
}

// report adds to a workload's review what a descendant's says, unless the same rule has said it.
func (d *Deriver) report(w *workload, from *descendant) {
	review := w.review
	if review.Trace != nil {
		review.Derived = append(review.Derived, from.Review)
	}
	for _, result := range from.Review.Results {
		if result.IsFinding() && !slices.ContainsFunc(review.Results, func(own rule.Result) bool { return w.repeats(result, own) }) {
			d.server.AddResult(review, from.onWorkload(result))
		}
	}
	for _, warning := range from.Review.Warnings {
		w.warn(from, warning)
	}
}

func (w *workload) warn(from *descendant, warning rule.Result) {
	if !slices.ContainsFunc(w.review.Warnings, func(own rule.Result) bool { return w.repeats(warning, own) }) {
		w.review.Warnings = append(w.review.Warnings, from.onWorkload(warning))
	}
}

// repeats reports whether a descendant's result says nothing that one of the workload's does not.
// A violation that an update may keep is no news either, unless the update makes new Pods.
func (w *workload) repeats(derived, own rule.Result) bool {
	if derived.Rule.Policy != own.Rule.Policy || derived.Rule.Written != own.Rule.Written {
		return false
	}
	if own.Cause == rule.CausePreexisting {
		return !w.rollsOut() && (w.old == nil || replicasOf(w.review.Object) <= replicasOf(w.old))
	}
	return derived.Status == own.Status && (own.Denies || !derived.Denies)
}

// rollsOut reports whether an update replaces the workload's Pods.
func (w *workload) rollsOut() bool {
	return w.old != nil && !value.Equal(value.MapAt(w.old.Tree(), podTemplate...), value.MapAt(w.review.Object.Tree(), podTemplate...))
}
