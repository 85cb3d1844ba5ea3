package cluster

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

// This file is the background controller: it carries out the jobs of UpdateRequests.

func serviceAccount(namespace, name string) *rule.User {
	return &rule.User{
		Name:   "system:serviceaccount:" + namespace + ":" + name,
		Groups: []string{"system:serviceaccounts", "system:serviceaccounts:" + namespace, "system:authenticated"},
	}
}

func backgroundController() *rule.User {
	return serviceAccount("kyverno", rule.BackgroundController)
}

func (c *Cluster) runJob(t *task, job rule.Job) error {
	meta := job.Rule.Meta()
	if job.DeleteDownstream {
		return c.deleteDownstream(t, job)
	}
	env := c.jobEnv(t, job)
	if env == nil {
		return nil // the trigger has gone, and its deletion has its own request
	}
	result := engine.Run(job.Rule, env)
	change := rule.Change{Rule: meta, Trigger: c.kept(env.Subject()), Reason: t.reason}
	var written []*kube.Object
	var err error
	switch {
	case result.Cause == rule.CauseUnavailable: // the result says so; a cluster would not fail
	case result.Status == rule.Error:
		err = errors.New(result.Message)
	case meta.Phase == rule.Generate:
		written, err = c.generate(result.Details().Effects, change)
		t.Generated = append(t.Generated, written...)
	default:
		written, err = c.patchTargets(result.Details().Effects, change)
	}
	if err == nil || t.lastAttempt() {
		c.report(t.review, change.Trigger, concluded(result, written, err))
	}
	return err
}

// jobEnv reads the trigger again, unless the request deleted it. It returns nil if the trigger is gone.
func (c *Cluster) jobEnv(t *task, job rule.Job) *rule.Env {
	trigger, request := c.store.get(job.Trigger.Key), t.Admission
	if request != nil && (request.Operation == rule.Delete || request.Subresource != "") {
		trigger = job.Trigger
	}
	if trigger == nil {
		return nil
	}
	if len(c.copies[trigger.Key]) > 0 {
		trigger = job.Trigger // each copy of a trigger does its own work
	}
	env := c.backgroundEnv(trigger)
	if request != nil {
		admitted := *request
		if admitted.Object != nil {
			admitted.Object = env.Object
		}
		env.Request, env.Trace = admitted.Open(), t.review.Trace
	}
	return env
}

// concluded returns the result that reports show for a job.
func concluded(result rule.Result, written []*kube.Object, err error) rule.Result {
	if err != nil {
		result.Status, result.Message = rule.Error, err.Error()
	}
	detail := result.Details()
	detail.Effects = nil
	if len(written) > 0 {
		names := make([]string, len(written))
		for i, o := range written {
			names[i] = fmt.Sprintf("%s Name=%s Namespace=%s", o.GVK(), o.Name, o.Namespace)
		}
		property := "generated-resources"
		if result.Rule.Phase == rule.MutateExisting {
			property = "patched-target"
		}
		properties := map[string]string{property: strings.Join(names, "; ")}
		maps.Copy(properties, detail.Properties)
		detail.Properties = properties
	}
	return result.With(detail)
}

// report adds a controller's result to the trigger's review, or to a new one if that is nil.
func (c *Cluster) report(review *rule.Review, trigger *kube.Object, result rule.Result) {
	if result.Status == rule.None {
		return
	}
	if review == nil {
		review = &rule.Review{Operation: rule.Create, Process: rule.BackgroundScan, Submitted: trigger, Object: trigger}
		c.log.Reviews = append(c.log.Reviews, review)
	}
	review.Results = append(review.Results, result)
	if c.opts.Timed {
		review.Elapsed = append(review.Elapsed, 0)
	}
}

// generate stores the objects of a generate rule, and returns those that are its own.
func (c *Cluster) generate(effects []rule.Effect, change rule.Change) (own []*kube.Object, err error) {
	meta := change.Rule
	for _, effect := range effects {
		stored, writeErr := c.generateOne(effect, change)
		if err = errors.Join(err, writeErr); stored != nil {
			own = append(own, stored)
		}
	}
	if err != nil || !meta.Synchronize || meta.Policy.Family == rule.Classic || c.running.Admission == nil || c.running.Admission.Operation != rule.Update {
		return own, err
	}
	change.Reason = "its policy no longer produces it"
	for _, earlier := range c.madeFor(meta, triggeredBy, change.Trigger.UID()) {
		if !slices.ContainsFunc(own, func(o *kube.Object) bool { return o.Key == earlier.Key }) {
			err = errors.Join(err, c.erase(earlier, change))
		}
	}
	return own, err
}

func (c *Cluster) generateOne(effect rule.Effect, change rule.Change) (*kube.Object, error) {
	meta := change.Rule
	object := c.Place(track(effect, meta, change.Trigger))
	if !c.namespaceExists(object.Namespace) {
		if effect.InLoop {
			return nil, fmt.Errorf("namespace %s does not exist", object.Namespace)
		}
		return nil, nil
	}
	classic := meta.Policy.Family == rule.Classic
	if source := effect.Source; classic && source != nil && !source.Labels().Has(cloneSourceLabel) {
		c.store.put(withLabels(source, map[string]any{cloneSourceLabel: ""}))
	}
	if existing := c.store.get(object.Key); existing != nil {
		own := madeBy(existing, meta) && existing.Labels().Get(triggerUIDLabel) == change.Trigger.UID()
		if classic && !meta.Synchronize || !classic && !own {
			return nil, nil
		}
		if effect.Apply {
			object = object.WithTree(value.Merge(existing.Tree(), object.Tree()))
		}
	}
	// A finding on a generated object points at the rule that wrote it.
	return c.write(kube.New(object.Tree(), sourceAt(meta.Pos)), change)
}

func sourceAt(at diag.Pos) *diag.Source {
	if at.Source == nil {
		return nil
	}
	return &diag.Source{File: at.Source.File, Line: at.Source.Line}
}

func (c *Cluster) patchTargets(effects []rule.Effect, change rule.Change) (patched []*kube.Object, err error) {
	change.Action = rule.Patched
	for _, effect := range effects {
		if stored := c.store.get(effect.Object.Key); stored != nil {
			written, writeErr := c.write(stored.WithTree(effect.Object.Tree()), change)
			if err = errors.Join(err, writeErr); written != nil {
				patched = append(patched, written)
			}
		}
	}
	return patched, err
}

// write sends an object through admission as the background controller, and records the change.
func (c *Cluster) write(o *kube.Object, change rule.Change) (*kube.Object, error) {
	a := c.newWrite(o, backgroundController())
	a.byController, a.review.Author = true, change.Rule
	c.admit(a)
	if a.stored != nil && !a.review.Denied() && value.Equal(Content(a.stored), Content(a.Object)) {
		return a.stored, nil
	}
	if err := c.commitOwn(a); err != nil {
		return nil, err
	}
	if change.Before, change.After = a.stored, a.Object; change.Action == "" {
		change.Action = rule.Synced
		if a.stored == nil {
			change.Action = rule.Generated
		}
	}
	c.log.Changes = append(c.log.Changes, change)
	return a.Object, nil
}

// commitOwn commits a controller's request. A denial is recorded once, however often the request is tried.
func (c *Cluster) commitOwn(a *admission) error {
	if !a.review.Denied() || c.running == nil || c.running.lastAttempt() {
		c.commit(a)
	}
	if a.review.Denied() {
		return fmt.Errorf("%s was denied: %s", a.Subject(), strings.Join(strings.Fields(a.review.Denial), " "))
	}
	return nil
}

// repair writes outside any UpdateRequest, as the watcher of a GeneratingPolicy does.
func (c *Cluster) repair(o *kube.Object, change rule.Change) {
	_, err := c.write(o, change)
	c.note(err)
}

// note records a controller's failure that no UpdateRequest carries.
func (c *Cluster) note(err error) { c.log.Diagnostics.Add(diag.Pos{}, "controller", err) }

func (c *Cluster) deleteDownstream(t *task, job rule.Job) error {
	meta := job.Rule.Meta()
	doomed := c.madeFor(meta, triggeredBy, job.Trigger.UID())
	if !job.Only.Empty() {
		// Kyverno selects by policy, trigger and kind here, so the copy's siblings go too.
		doomed = slices.DeleteFunc(c.linked(triggeredBy, job.Trigger.UID()), func(o *kube.Object) bool {
			return o.GroupKind() != job.Only || o.Labels().Get(policyNameLabel) != meta.Policy.Name ||
				o.Labels().Get(policyNamespaceLabel) != meta.Policy.Namespace
		})
	}
	var err error
	for _, o := range doomed {
		err = errors.Join(err, c.erase(o, rule.Change{Rule: meta, Trigger: job.Trigger, Reason: t.reason}))
	}
	return err
}
