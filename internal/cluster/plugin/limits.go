package plugin

import (
	"errors"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/kubernetes/pkg/apis/core"
	"k8s.io/kubernetes/plugin/pkg/admission/limitranger"
	"k8s.io/utils/lru"

	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/kube/registry"
	"github.com/kpol-dev/kpol/internal/value"
)

// LimitRanger names the plugin. It asks a live server whenever its informer has nothing, so only its actions are used.
const LimitRanger = limitranger.PluginName

// recentLimits holds the LimitRanges that were read last, since each Pod of a namespace meets them twice. They are nil if they do not fit.
var recentLimits = sync.OnceValue(func() *lru.Cache { return lru.New(64) })

func limitsIn(o *kube.Object) *corev1.LimitRange {
	if known, ok := recentLimits().Get(o); ok {
		return known.(*corev1.LimitRange)
	}
	limits := &corev1.LimitRange{}
	if !read(o, limits) {
		limits = nil
	}
	recentLimits().Add(o, limits)
	return limits
}

func eachLimitRange(r *Request, act func(*corev1.LimitRange, string, runtime.Object) error) (*corev1.LimitRange, error) {
	for _, o := range r.World.Objects(schema.GroupKind{Kind: "LimitRange"}, r.Key.Namespace) {
		if limits := limitsIn(o); limits != nil && new(limitranger.DefaultLimitRangerActions).SupportsAttributes(r.attributes()) {
			if err := act(limits, r.Kind.Plural, r.Form.Value); err != nil {
				return limits, err
			}
		}
	}
	return nil, nil
}

func applyLimitRanges(r *Request) error {
	_, err := eachLimitRange(r, new(limitranger.DefaultLimitRangerActions).MutateLimit)
	return err
}

func checkLimitRanges(r *Request) error {
	limits, err := eachLimitRange(r, new(limitranger.DefaultLimitRangerActions).ValidateLimit)
	if err == nil {
		return nil
	}
	errs := []error{err}
	if all, ok := errors.AsType[utilerrors.Aggregate](err); ok { // in the order of a map
		errs = slices.SortedFunc(slices.Values(all.Errors()), func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	}
	return registry.Refuse(admission.NewForbidden(r.attributes(), utilerrors.NewAggregate(errs)).Error(), outOfBounds(limits, r.Form.Value)...)
}

// outOfBounds returns the resources of the first container that breaks a limit by itself, since the server does not name it.
func outOfBounds(limits *corev1.LimitRange, o runtime.Object) value.Path {
	pod, isPod := o.(*core.Pod)
	if !isPod {
		return value.Path{"spec", "resources"}
	}
	own := &corev1.LimitRange{}
	own.Spec.Limits = slices.DeleteFunc(slices.Clone(limits.Spec.Limits), func(l corev1.LimitRangeItem) bool { return l.Type != corev1.LimitTypeContainer })
	for i, container := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		if limitranger.PodValidateLimitFunc(own, &core.Pod{Spec: core.PodSpec{Containers: []core.Container{container}}}) == nil {
			continue
		}
		if i < len(pod.Spec.Containers) {
			return value.Path{"spec", "containers"}.Index(i).Field("resources")
		}
		return value.Path{"spec", "initContainers"}.Index(i - len(pod.Spec.Containers)).Field("resources")
	}
	return value.Path{"spec", "containers"}
}
