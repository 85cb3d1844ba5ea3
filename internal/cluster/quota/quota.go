// Package quota keeps the books of ResourceQuotas. A real server sees one Pod at a time;
// here a workload asks for all of its Pods at once, so that it is the one to be blamed.
// What an object uses, and the words of a refusal, are Kubernetes' own.
package quota

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/resourcequota"
	kubequota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/kube/registry"
	"github.com/kpol-dev/kpol/internal/kube/typed"
)

// Share is a number of objects that are alike. With a count of 0 it uses nothing, but must still state its needs.
type Share struct {
	Object *kube.Object
	Count  int64
	// Form is the object as it was admitted. It may be nil.
	Form *registry.Form
}

// Cluster tells what the books open with. Each answer is for the namespace of asker, as that sees it.
type Cluster interface {
	Catalog() *kube.Catalog
	Quotas(asker *kube.Object) []*kube.Object
	// Holders returns the objects of a kind that count already, by who holds them: a workload, or each itself.
	Holders(asker *kube.Object, kind schema.GroupKind) map[kube.Key][]Share
	// Apart reports whether two objects are never in one cluster.
	Apart(a, b *kube.Object) bool
	// SeeAlike reports whether the same objects are apart from both.
	SeeAlike(a, b *kube.Object) bool
}

// Books serve one series of requests, on one goroutine.
type Books struct {
	cluster  Cluster
	accounts map[accountKey][]*account // one for each root, if some roots are apart
}

type accountKey struct {
	namespace string
	kind      schema.GroupKind
}

// account is what one kind uses of the quotas of one namespace.
type account struct {
	asker  *kube.Object
	kind   kube.Kind
	meter  meter
	quotas []corev1.ResourceQuota
	held   map[kube.Key][]corev1.ResourceList // by quota
}

// Open returns books that read the cluster when they first need to.
func Open(cluster Cluster) *Books {
	return &Books{cluster: cluster, accounts: map[accountKey][]*account{}}
}

// Refusal is a share that a quota refuses.
type Refusal struct {
	Share Share
	*registry.Refusal
}

// Check returns the first of the shares that is refused if they replace what the holder has, or nil.
func (b *Books) Check(holder *kube.Object, shares []Share) *Refusal {
	for _, kind := range b.kindsOf(shares) {
		if refusal := b.account(holder, kind).check(holder.Key, ofKind(shares, kind)); refusal != nil {
			return refusal
		}
	}
	return nil
}

// Grows reports whether the shares use more of anything than the holder has.
func (b *Books) Grows(holder *kube.Object, shares []Share) (grows bool) {
	for _, kind := range b.kindsOf(shares) {
		a := b.account(holder, kind)
		for i, usage := range a.weigh(ofKind(shares, kind)) {
			grows = grows || !kubequota.IsZero(kubequota.SubtractWithNonNegativeResult(usage, a.credit(holder.Key, i)))
		}
	}
	return grows
}

// Enter makes the shares what the holder has.
func (b *Books) Enter(holder *kube.Object, shares []Share) {
	for _, kind := range b.kindsOf(shares) {
		b.account(holder, kind)
		for _, a := range b.accounts[accountKey{holder.Namespace, kind.GroupKind()}] {
			if !b.cluster.Apart(holder, a.asker) {
				a.enter(holder.Key, ofKind(shares, kind))
			}
		}
	}
}

func (b *Books) account(asker *kube.Object, kind kube.Kind) *account {
	key := accountKey{asker.Namespace, kind.GroupKind()}
	for _, a := range b.accounts[key] {
		if b.cluster.SeeAlike(a.asker, asker) {
			return a
		}
	}
	a := &account{asker: asker, kind: kind, meter: meterOf(b.cluster.Catalog(), kind), held: map[kube.Key][]corev1.ResourceList{}}
	for _, o := range b.cluster.Quotas(asker) {
		var q corev1.ResourceQuota
		if !typed.Read(o.Tree(), &q) {
			continue // it has a refusal of its own
		}
		if counted := a.meter.MatchingResources(kubequota.ResourceNames(q.Spec.Hard)); len(counted) > 0 {
			q.Status = corev1.ResourceQuotaStatus{Hard: q.Spec.Hard, Used: corev1.ResourceList{}}
			for _, name := range counted {
				q.Status.Used[name] = resource.Quantity{}
			}
			a.quotas = append(a.quotas, q)
		}
	}
	if len(a.quotas) > 0 {
		for holder, shares := range b.cluster.Holders(asker, kind.GroupKind()) {
			a.enter(holder, shares)
		}
	}
	b.accounts[key] = append(b.accounts[key], a)
	return a
}

func (a *account) credit(holder kube.Key, quota int) corev1.ResourceList {
	if held := a.held[holder]; held != nil {
		return held[quota]
	}
	return nil
}

// weigh returns what shares use of each quota.
func (a *account) weigh(shares []Share) []corev1.ResourceList {
	usages := make([]corev1.ResourceList, len(a.quotas))
	for i := 0; i < len(shares) && len(a.quotas) > 0; i++ {
		item := a.meter.itemOf(shares[i])
		for q := range a.quotas {
			usages[q] = kubequota.Add(usages[q], a.meter.usage(&a.quotas[q], item, shares[i].Count))
		}
	}
	return usages
}

func (a *account) enter(holder kube.Key, shares []Share) {
	if len(a.quotas) == 0 {
		return
	}
	usages := a.weigh(shares)
	for i := range a.quotas {
		status := &a.quotas[i].Status
		status.Used = kubequota.Add(kubequota.Subtract(status.Used, a.credit(holder, i)), usages[i])
	}
	a.held[holder] = usages
}

// check asks, as a server does of an update, only for what the holder does not have yet.
func (a *account) check(holder kube.Key, shares []Share) *Refusal {
	for i, q := range a.quotas {
		quotas, credit := []corev1.ResourceQuota{q}, a.credit(holder, i)
		for _, share := range shares {
			item := a.meter.itemOf(share)
			usage := a.meter.usage(&q, item, share.Count)
			asking := fixedUsage{a.meter, kubequota.SubtractWithNonNegativeResult(usage, credit)}
			credit = kubequota.SubtractWithNonNegativeResult(credit, usage)
			attributes := admission.NewAttributesRecord(item.Object, nil, a.kind.GroupVersionKind, share.Object.Namespace, share.Object.Name,
				a.kind.Resource(), "", admission.Create, nil, false, nil)
			var err error
			if quotas, err = resourcequota.CheckRequest(quotas, attributes, asking, nil); err != nil {
				return refusalOf(share, err)
			}
		}
	}
	return nil
}

func refusalOf(share Share, err error) *Refusal {
	text := err.Error()
	if share.Count > 1 {
		text += fmt.Sprintf(" (for %d of them)", share.Count)
	}
	refusal := registry.Refuse(text)
	refusal.Crowded = strings.Contains(text, "exceeded quota: ") // the plugin's errors have no types
	return &Refusal{share, refusal}
}

// fixedUsage is an evaluator that has been told what is asked for.
type fixedUsage struct {
	kubequota.Evaluator
	usage corev1.ResourceList
}

func (f fixedUsage) Usage(runtime.Object) (corev1.ResourceList, error) { return f.usage, nil }

func ofKind(shares []Share, kind kube.Kind) []Share {
	return slices.DeleteFunc(slices.Clone(shares), func(s Share) bool { return s.Object.GroupKind() != kind.GroupKind() })
}

func (b *Books) kindsOf(shares []Share) (kinds []kube.Kind) {
	for _, share := range shares {
		if kind := b.cluster.Catalog().Kind(share.Object.GVK()); !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}
