// Package plugin runs the admission plugins that an API server has on by default. Their
// logic is Kubernetes' own; what they would learn from informers they get from a World.
// A plugin is made anew for each request, since each request sees the cluster in its own way.
package plugin

import (
	"context"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/initializer"
	"k8s.io/apiserver/pkg/authentication/user"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/kubernetes/plugin/pkg/admission/certificates/subjectrestriction"
	"k8s.io/kubernetes/plugin/pkg/admission/defaulttolerationseconds"
	"k8s.io/kubernetes/plugin/pkg/admission/network/defaultingressclass"
	"k8s.io/kubernetes/plugin/pkg/admission/nodetaint"
	"k8s.io/kubernetes/plugin/pkg/admission/priority"
	"k8s.io/kubernetes/plugin/pkg/admission/runtimeclass"
	"k8s.io/kubernetes/plugin/pkg/admission/serviceaccount"
	"k8s.io/kubernetes/plugin/pkg/admission/storage/persistentvolume/resize"
	"k8s.io/kubernetes/plugin/pkg/admission/storage/storageclass/setdefault"
	"k8s.io/kubernetes/plugin/pkg/admission/storage/storageobjectinuseprotection"

	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/kube/registry"
)

// World is the cluster as one request sees it.
type World interface {
	// Get returns an object, or nil.
	Get(key kube.Key) *kube.Object
	// Objects returns those of a kind in key order. An empty namespace means all.
	Objects(kind schema.GroupKind, namespace string) []*kube.Object
}

// Request is a creation or an update.
type Request struct {
	Kind      kube.Kind
	Key       kube.Key
	Form, Old *registry.Form // Old is nil for a creation
	User      user.Info
	Version   kube.Version
	World     World
	// Warn takes what the server would tell the client beside its answer.
	Warn func(string)
}

// Plugin is one half of a plugin: the one that mutates, or the one that validates.
type Plugin struct {
	Name  string
	kinds string // as words
	field string // that a refusal is about, with dots
	run   func(*Request) error
}

// Run may change the request's form. It returns nil unless the plugin refuses.
func (p Plugin) Run(r *Request) *registry.Refusal {
	err := p.run(r)
	if err == nil {
		return nil
	}
	if refusal, ok := err.(*registry.Refusal); ok { //nolint:errorlint // it is never wrapped
		return refusal
	}
	return registry.Refuse(err.Error(), strings.FieldsFunc(p.field, func(r rune) bool { return r == '.' })...)
}

// Phase is a list of plugins, in the server's order.
type Phase struct{ plugins func() []Plugin }

// For returns the plugins that see a kind.
func (p Phase) For(kind kube.Kind) []Plugin {
	var seeing []Plugin
	if kind.Known && !strings.Contains(strings.TrimSuffix(kind.Group, ".k8s.io"), ".") {
		for _, plugin := range p.plugins() {
			if strings.Contains(" "+plugin.kinds+" ", " "+kind.Kind+" ") {
				seeing = append(seeing, plugin)
			}
		}
	}
	return seeing
}

// Mutating plugins run before the policies, and again if those changed the object.
var Mutating = Phase{sync.OnceValue(func() []Plugin {
	return []Plugin{
		{LimitRanger, "Pod", "spec.containers", applyLimitRanges},
		{serviceaccount.PluginName, "Pod", "spec.serviceAccountName", mountAccount},
		mutating(nodetaint.PluginName, nodetaint.Register, "Node", ""),
		mutating(priority.PluginName, priority.Register, "Pod", "spec.priority"),
		mutating(defaulttolerationseconds.PluginName, defaulttolerationseconds.Register, "Pod", ""),
		mutating(setdefault.PluginName, setdefault.Register, "PersistentVolumeClaim", ""),
		mutating(storageobjectinuseprotection.PluginName, storageobjectinuseprotection.Register,
			"PersistentVolume PersistentVolumeClaim VolumeAttributesClass", ""),
		mutating(runtimeclass.PluginName, runtimeclass.Register, "Pod", "spec.runtimeClassName"),
		mutating(defaultingressclass.PluginName, defaultingressclass.Register, "Ingress", ""),
	}
})}

// Validating plugins run once an object is prepared, and valid in itself.
var Validating = Phase{sync.OnceValue(func() []Plugin {
	return []Plugin{
		{LimitRanger, "Pod PersistentVolumeClaim", "", checkLimitRanges},
		validating(serviceaccount.PluginName, serviceaccount.Register, "Pod", "spec.serviceAccountName"),
		{"PodSecurity", "Namespace Pod PodTemplate ReplicationController ReplicaSet Deployment StatefulSet DaemonSet Job CronJob", "", checkPodSecurity},
		validating(resize.PluginName, resize.Register, "PersistentVolumeClaim", "spec.resources.requests.storage"),
		validating(runtimeclass.PluginName, runtimeclass.Register, "Pod", "spec.overhead"),
		validating(subjectrestriction.PluginName, subjectrestriction.Register, "CertificateSigningRequest", "spec.request"),
	}
})}

// Exclusive plugins allow only the first object of a sort, and so must see requests one by one.
var Exclusive = Phase{sync.OnceValue(func() []Plugin {
	return []Plugin{validating(priority.PluginName, priority.Register, "PriorityClass", "globalDefault")}
})}

// factory returns the constructor of a plugin, which most keep to themselves.
func factory(name string, register func(*admission.Plugins)) func(*Request) admission.Interface {
	plugins := admission.NewPlugins()
	register(plugins)
	return func(r *Request) admission.Interface {
		plugin, err := plugins.InitPlugin(name, nil, initializerFor{r})
		utilruntime.Must(err) // none has a configuration
		return plugin
	}
}

type initializerFor struct{ *Request }

func (r initializerFor) Initialize(plugin admission.Interface) {
	if wants, ok := plugin.(initializer.WantsExternalKubeInformerFactory); ok {
		wants.SetExternalKubeInformerFactory(informerFactory{request: r.Request})
	}
	if wants, ok := plugin.(initializer.WantsExternalKubeClientSet); ok {
		wants.SetExternalKubeClientSet(idleClient{})
	}
	if wants, ok := plugin.(initializer.WantsFeatures); ok {
		wants.InspectFeatureGates(utilfeature.DefaultFeatureGate)
	}
}

func mutating(name string, register func(*admission.Plugins), kinds, field string) Plugin {
	build := factory(name, register)
	return Plugin{name, kinds, field, func(r *Request) error {
		if plugin := build(r); plugin.Handles(r.operation()) {
			return plugin.(admission.MutationInterface).Admit(context.Background(), r.attributes(), nil)
		}
		return nil
	}}
}

func validating(name string, register func(*admission.Plugins), kinds, field string) Plugin {
	build := factory(name, register)
	return Plugin{name, kinds, field, func(r *Request) error {
		if plugin := build(r); plugin.Handles(r.operation()) {
			return plugin.(admission.ValidationInterface).Validate(context.Background(), r.attributes(), nil)
		}
		return nil
	}}
}

func (r *Request) operation() admission.Operation {
	if r.Old != nil {
		return admission.Update
	}
	return admission.Create
}

func (r *Request) attributes() admission.Attributes {
	var old runtime.Object
	if r.Old != nil {
		old = r.Old.Value
	}
	return admission.NewAttributesRecord(r.Form.Value, old, r.Kind.GroupVersionKind, r.Key.Namespace, r.Form.Meta().GetName(),
		r.Kind.Resource(), "", r.operation(), nil, false, r.User)
}
