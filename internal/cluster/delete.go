package cluster

import (
	"slices"

	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

// Propagation says what happens to the objects that a deleted one owns.
type Propagation bool

// The propagation policies. Foreground and background deletion end alike.
const (
	Cascade Propagation = false
	Orphan  Propagation = true
)

// Delete deletes those of the objects that exist, and returns their reviews. Namespaces go last.
func (c *Cluster) Delete(keys []kube.Key, propagation Propagation) []*rule.Review {
	keys = slices.Clone(keys)
	slices.SortFunc(keys, func(a, b kube.Key) int { return b.Compare(a) })
	var reviews []*rule.Review
	for _, key := range keys {
		if o := c.store.get(key); o != nil {
			a := c.newDeletion(o, c.opts.User)
			c.admit(a)
			c.commit(a)
			c.collectGarbage(a, propagation)
			reviews = append(reviews, a.review)
		}
	}
	c.drain()
	return reviews
}

func (c *Cluster) newDeletion(o *kube.Object, user *rule.User) *admission {
	a := c.newRequest(rule.Delete, o, user)
	a.stored = o
	return a
}

// erase deletes a generated object as the background controller.
func (c *Cluster) erase(o *kube.Object, change rule.Change) error {
	a := c.newDeletion(o, backgroundController())
	a.byController = true
	return c.deleteFor(a, change, Cascade)
}

// deleteFor takes a controller's deletion through admission, and records the change.
func (c *Cluster) deleteFor(a *admission, change rule.Change, propagation Propagation) error {
	if c.store.get(a.stored.Key) == nil {
		return nil
	}
	a.review.Author = change.Rule
	c.admit(a)
	if err := c.commitOwn(a); err != nil {
		return err
	}
	change.Action, change.Before = rule.Deleted, a.stored
	c.log.Changes = append(c.log.Changes, change)
	c.collectGarbage(a, propagation)
	return nil
}

// collectGarbage deletes what a deleted object held or owned.
func (c *Cluster) collectGarbage(a *admission, propagation Propagation) {
	if a.review.Denied() {
		return
	}
	deleted := a.stored
	cascade := func(o *kube.Object, controller, reason string) {
		err := c.deleteFor(c.newDeletion(o, serviceAccount("kube-system", controller)), rule.Change{Trigger: deleted, Reason: reason}, Cascade)
		c.note(err)
	}
	if deleted.IsNamespace() {
		c.gone[deleted.Name] = true
		for _, gvk := range c.store.gvks() {
			for _, o := range c.List(gvk.GroupKind(), deleted.Name) {
				cascade(o, "namespace-controller", "its namespace was deleted")
			}
		}
	}
	if deleted.IsCRD() {
		kind := kube.Key{Group: value.StringAt(deleted.Tree(), "spec", "group"), Kind: value.StringAt(deleted.Tree(), "spec", "names", "kind")}
		for _, o := range c.List(kind.GroupKind(), "") {
			cascade(o, "generic-garbage-collector", "its CustomResourceDefinition was deleted")
		}
	}
	for _, o := range c.linked(ownedBy, deleted.UID()) {
		others := slices.DeleteFunc(slices.Clone(value.ListAt(o.Tree(), "metadata", "ownerReferences")), func(owner any) bool {
			return value.StringAt(owner, "uid") == deleted.UID()
		})
		switch {
		case c.store.get(o.Key) == nil:
		case len(others) > 0:
			c.store.put(o.With(others, "metadata", "ownerReferences"))
		case propagation == Orphan:
			c.store.put(o.WithTree(value.Without(o.Tree(), "metadata", "ownerReferences")))
		default:
			cascade(o, "generic-garbage-collector", "its owner was deleted")
		}
	}
}
