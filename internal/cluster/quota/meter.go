package quota

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kubequota "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/apiserver/pkg/quota/v1/generic"
	"k8s.io/kubernetes/pkg/quota/v1/evaluator/core"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"

	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/kube/registry"
)

// meter tells what the objects of one kind use.
type meter struct {
	kubequota.Evaluator
	// resource is nil for a kind that is only counted.
	resource *registry.Resource
	// recent holds the last items, since a share is weighed, checked and entered in turn.
	recent *lru.Cache
}

const recentItems = 16

func meterOf(catalog *kube.Catalog, kind kube.Kind) meter {
	m, resource := meter{recent: lru.New(recentItems)}, registry.For(catalog, kind.GroupVersionKind)
	switch name := kind.GroupKind().String(); {
	case name == "Pod" && resource != nil:
		m.Evaluator, m.resource = core.NewPodEvaluator(nil, clock.RealClock{}), resource
	case name == "Service" && resource != nil:
		m.Evaluator, m.resource = core.NewServiceEvaluator(nil), resource
	case name == "PersistentVolumeClaim" && resource != nil:
		m.Evaluator, m.resource = core.NewPersistentVolumeClaimEvaluator(nil), resource
	case slices.Contains([]string{"ConfigMap", "ReplicationController", "ResourceQuota", "Secret"}, name):
		m.Evaluator = generic.NewObjectCountEvaluator(kind.Resource().GroupResource(), nil, corev1.ResourceName(kind.Plural))
	default:
		m.Evaluator = generic.NewObjectCountEvaluator(kind.Resource().GroupResource(), nil, "")
	}
	return m
}

// item is an object as the evaluator wants it, with all that it uses.
type item struct {
	runtime.Object
	usage corev1.ResourceList
}

// itemOf ignores errors: an evaluator fails only for another type, or for a scope that makes the quota invalid.
func (m meter) itemOf(share Share) item {
	o := share.Object
	if known, ok := m.recent.Get(o); ok {
		return known.(item)
	}
	var made item
	switch {
	case m.resource == nil:
		made.Object = &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: o.Name}}
	case share.Form != nil:
		made.Object = share.Form.Versioned()
	default:
		made.Object = m.resource.Decode(o).Versioned()
	}
	made.usage, _ = m.Usage(made.Object)
	m.recent.Add(o, made)
	return made
}

// usage returns what some items use of a quota.
func (m meter) usage(q *corev1.ResourceQuota, one item, count int64) corev1.ResourceList {
	if inScope, _ := m.Matches(q, one.Object); !inScope {
		return nil
	}
	all := kubequota.Mask(one.usage, kubequota.ResourceNames(q.Spec.Hard))
	for name, amount := range all {
		amount.Mul(count)
		all[name] = amount
	}
	return all
}
