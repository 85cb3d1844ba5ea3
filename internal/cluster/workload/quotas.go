package workload

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kpol-dev/kpol/internal/cluster/apiserver"
	"github.com/kpol-dev/kpol/internal/cluster/quota"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
)

// This file counts what workloads create against ResourceQuotas.

// fit finds room for the workloads of one namespace. Those that need no more than they
// had go first, since controllers keep trying until others have made room.
func (d *Deriver) fit(workloads []*workload) {
	books := d.server.NewRound(nil).Books
	var modest, growing []*workload
	for _, w := range workloads {
		if books.Grows(w.review.Object, w.lineage.shares()) {
			growing = append(growing, w)
		} else {
			modest = append(modest, w)
		}
	}
	for _, w := range slices.Concat(modest, growing) {
		refusal := books.Check(w.review.Object, w.lineage.shares())
		if w.unfit = refusal != nil; w.unfit {
			d.blame(w, refusal, books)
			continue
		}
		w.checkSurge(books) // beside its old Pods
		books.Enter(w.review.Object, w.lineage.shares())
	}
	for _, w := range workloads {
		if !w.unfit {
			w.checkSurge(books) // and beside all that the others add
		}
	}
}

func (d *Deriver) blame(w *workload, refusal *quota.Refusal, books *quota.Books) {
	refused := w.lineage[slices.IndexFunc(w.lineage, func(d *descendant) bool { return d.Object == refusal.Share.Object })]
	objection := apiserver.Objection{Check: apiserver.CheckQuota, Refusal: refusal.Refusal}
	culprits := w.suspects(objection, w.lineage)
	if len(culprits) > 0 && books.Check(w.review.Object, d.unmutated(w, apiserver.CheckQuota).shares()) != nil {
		culprits = nil
	}
	result := objection.Result(culprits...)
	if len(culprits) == 0 && d.server.Admission.Validation != apiserver.Strict {
		w.warn(refused, result)
		return
	}
	d.server.AddResult(w.review, refused.onWorkload(result))
}

// checkSurge warns of a rollout that would have to wait for room.
func (w *workload) checkSurge(books *quota.Books) {
	i := slices.IndexFunc(w.lineage, func(d *descendant) bool { return d.Object.Kind == "Pod" && d.count > 0 && !d.Review.Denied() })
	if i < 0 || !w.rollsOut() || surgeOf(w.review.Object) == 0 {
		return
	}
	pod := w.lineage[i]
	if refusal := books.Check(pod.Object, []quota.Share{{Object: pod.Object, Count: 1}}); refusal != nil {
		w.warn(pod, apiserver.Objection{Check: apiserver.CheckQuota, Refusal: refusal.Reworded("the rollout's surge Pod would not fit: ")}.Remark())
	}
}

// ownerKinds returns the kinds of workload for which objects of a kind are created.
func ownerKinds(kind schema.GroupKind) []schema.GroupKind {
	apps := func(kind string) schema.GroupKind { return schema.GroupKind{Group: "apps", Kind: kind} }
	cronJob := schema.GroupKind{Group: "batch", Kind: "CronJob"}
	ofPods := []schema.GroupKind{
		apps("Deployment"), apps("ReplicaSet"), apps("StatefulSet"), apps("DaemonSet"), {Kind: "ReplicationController"}, {Group: "batch", Kind: "Job"}, cronJob,
	}
	return map[string][]schema.GroupKind{
		"ReplicaSet.apps": {apps("Deployment")}, "Job.batch": {cronJob}, "Pod": ofPods, claimKind.Kind: append(slices.Clip(ofPods), schema.GroupKind{Kind: "Pod"}),
	}[kind.String()]
}

// Holders implements apiserver.Holders. Where the store has what a workload created, as a
// dump does, that counts; a StatefulSet's claims have no owner, and count beside those that it lacks.
func (d *Deriver) Holders(kind schema.GroupKind, objects []*kube.Object, workloads func(schema.GroupKind) []*kube.Object) map[kube.Key][]quota.Share {
	owners := map[kube.Key]*kube.Object{}
	for _, ownerKind := range ownerKinds(kind) {
		for _, o := range workloads(ownerKind) {
			owners[o.Key] = o
		}
	}
	holders := map[kube.Key][]quota.Share{}
	for _, o := range objects {
		top := topOwner(o, owners).Key
		holders[top] = append(holders[top], quota.Share{Object: o, Count: 1})
	}
	for key, o := range owners {
		if holders[key] != nil || topOwner(o, owners) != o {
			continue
		}
		if o = d.fitted(o); o == nil {
			continue
		}
		holders[key] = slices.DeleteFunc(slices.Clone(d.sharesOf(o)), func(s quota.Share) bool { return s.Object.GroupKind() != kind })
	}
	return holders
}

func (d *Deriver) sharesOf(stored *kube.Object) []quota.Share {
	known, ok := d.shares.Load(stored)
	if !ok {
		shares := d.derive(&workload{review: &rule.Review{Object: stored}}).shares()
		for i := range shares {
			shares[i].Form = nil
			shares[i].Object.Pack()
		}
		known, _ = d.shares.LoadOrStore(stored, shares)
	}
	return known.([]quota.Share)
}

// fitted returns the form of a stored workload that has been given room, or nil.
func (d *Deriver) fitted(o *kube.Object) *kube.Object {
	switch w := d.find(o); {
	case w == nil:
		return o
	case w.unfit:
		return nil
	case w.fresh:
		return w.old
	}
	return o
}

// topOwner follows the controllers of an object up, as far as they are among some.
func topOwner(o *kube.Object, among map[kube.Key]*kube.Object) *kube.Object {
	for range len(among) { // owners can form a ring
		owner := among[o.ControllerKey()]
		if owner == nil {
			break
		}
		o = owner
	}
	return o
}
