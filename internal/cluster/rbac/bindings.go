package rbac

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/kubernetes/plugin/pkg/auth/authorizer/rbac/bootstrappolicy"

	"github.com/kpol-dev/kpol/internal/cluster/store"
	"github.com/kpol-dev/kpol/internal/kube"
)

// Index finds a store's bindings by their subjects. It is safe for concurrent use while the store is not written.
// A ClusterRoleBinding is held as a RoleBinding without a namespace.
type Index struct {
	store *store.Store
	lock  sync.Mutex
	index *store.Index[subject]
	roles sync.Map // asker to knownRoles
}

var (
	bindingKind        = schema.GroupKind{Group: rbacv1.GroupName, Kind: "RoleBinding"}
	clusterBindingKind = schema.GroupKind{Group: rbacv1.GroupName, Kind: "ClusterRoleBinding"}
)

// subject is a group or a user. A service account is a user.
type subject struct {
	name    string
	isGroup bool
}

// NewIndex returns an index that follows the store.
func NewIndex(objects *store.Store) *Index {
	subjects := func(o *kube.Object) []subject { return subjectsOf(read[rbacv1.RoleBinding](o)) }
	return &Index{store: objects, index: store.NewIndex(objects, 1, subjects, bindingKind, clusterBindingKind)}
}

func subjectsOf(binding *rbacv1.RoleBinding) (all []subject) {
	if binding == nil {
		return nil
	}
	for _, s := range binding.Subjects {
		if s.Kind == rbacv1.ServiceAccountKind {
			s.Name = serviceaccount.MakeUsername(cmp.Or(s.Namespace, binding.Namespace), s.Name)
		}
		all = append(all, subject{s.Name, s.Kind == rbacv1.GroupKind})
	}
	return all
}

var bootstrapBindings = sync.OnceValue(func() map[subject][]*rbacv1.RoleBinding {
	var all []rbacv1.RoleBinding
	for _, b := range append(bootstrappolicy.ClusterRoleBindings(), bootstrappolicy.ControllerRoleBindings()...) {
		all = append(all, rbacv1.RoleBinding{ObjectMeta: b.ObjectMeta, Subjects: b.Subjects, RoleRef: b.RoleRef})
	}
	all = slices.Concat(all, bootstrappolicy.NamespaceRoleBindings()["kube-public"], bootstrappolicy.NamespaceRoleBindings()["kube-system"])
	bySubject := map[subject][]*rbacv1.RoleBinding{}
	for i := range all {
		for _, s := range subjectsOf(&all[i]) {
			bySubject[s] = append(bySubject[s], &all[i])
		}
	}
	return bySubject
})

// bindings returns those that name a user or one of its groups.
func (x *Index) bindings(world World, who user.Info) (found []*rbacv1.RoleBinding) {
	subjects := []subject{{name: who.GetName()}}
	for _, group := range who.GetGroups() {
		subjects = append(subjects, subject{group, true})
	}
	for _, s := range subjects {
		found = append(found, bootstrapBindings()[s]...)
		for _, o := range x.find(s) {
			if seen := read[rbacv1.RoleBinding](world.Get(o.Key)); slices.Contains(subjectsOf(seen), s) {
				found = append(found, seen)
			}
		}
	}
	return found
}

func (x *Index) writes() int { return x.store.Writes(bindingKind) + x.store.Writes(clusterBindingKind) }

func isBinding(o *kube.Object) bool {
	return o.GroupKind() == bindingKind || o.GroupKind() == clusterBindingKind
}

func (x *Index) find(s subject) []*kube.Object {
	if x.writes() == 0 {
		return nil
	}
	x.lock.Lock()
	defer x.lock.Unlock()
	return x.index.FindAmong(store.Query{Kind: bindingKind.Kind}, s) // writes has asked for the other kind
}

// Roles are those of a user as Kyverno lists them: a Role as "namespace:name", and a ClusterRole wherever it is bound.
type Roles struct{ Roles, ClusterRoles []string }

// asker stands for all requests that find the same bindings.
type asker struct{ user, root string }

type knownRoles struct {
	Roles
	writes int
}

// RolesOf adds the roles that are bound to a user to those that it is said to have, for a request about an object.
// A name must always come with the same groups and said roles.
func (x *Index) RolesOf(world World, about *kube.Object, said Roles, who user.Info) Roles {
	if isBinding(about) { // its world hides it
		return x.rolesOf(world, said, who)
	}
	key := asker{who.GetName(), about.Root()}
	known, ok := x.roles.Load(key)
	if !ok || known.(knownRoles).writes != x.writes() {
		known = knownRoles{x.rolesOf(world, said, who), x.writes()}
		x.roles.Store(key, known)
	}
	return known.(knownRoles).Roles
}

func (x *Index) rolesOf(world World, said Roles, who user.Info) Roles {
	roles, clusterRoles := slices.Clone(said.Roles), slices.Clone(said.ClusterRoles)
	for _, binding := range x.bindings(world, who) {
		if binding.RoleRef.Kind == "Role" {
			roles = append(roles, binding.Namespace+":"+binding.RoleRef.Name)
		} else {
			clusterRoles = append(clusterRoles, binding.RoleRef.Name)
		}
	}
	slices.Sort(roles)
	slices.Sort(clusterRoles)
	return Roles{slices.Compact(roles), slices.Compact(clusterRoles)}
}

func (r Roles) bindings(who user.Info) (all []*rbacv1.RoleBinding) {
	bind := func(kind, namespace, name string) {
		b := &rbacv1.RoleBinding{Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: who.GetName()}}, RoleRef: rbacv1.RoleRef{Kind: kind, Name: name}}
		b.Namespace, b.Name = namespace, "user info"
		all = append(all, b)
	}
	for _, role := range r.Roles {
		namespace, name, _ := strings.Cut(role, ":")
		bind("Role", namespace, name)
	}
	for _, name := range r.ClusterRoles {
		bind("ClusterRole", "", name)
	}
	return all
}
