package background

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kpol-dev/kpol/internal/cluster/apiserver"
	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/outcome"
)

const (
	maxAttempts = 5
	// MaxChain is the limit of steps in a chain of generated objects.
	MaxChain = 32
	// maxTriggers is how many triggers one request from a policy event holds.
	maxTriggers = 100
)

// queue holds the UpdateRequests that are Pending.
type queue struct {
	pending []*task
	// running is the task being worked, whose writes may queue more.
	running *task
	// looping holds the policies that were caught in a loop during this drain.
	looping map[*rule.Policy]bool
	count   int
}

// task is an UpdateRequest with what the controller knows beside it.
type task struct {
	*outcome.UpdateRequest
	reason string       // why its writes happen
	review *rule.Review // of the request that caused it; may be nil
	parent *task        // whose write caused it
	depth  int
	left   []outcome.Job // not done yet
}

func (c *Controller) enqueue(jobs []outcome.Job, cause *apiserver.Request, reason string) {
	if len(jobs) == 0 {
		return
	}
	c.count++
	t := &task{
		UpdateRequest: &outcome.UpdateRequest{
			Name: "ur-" + kube.DeriveUID(strconv.Itoa(c.count))[24:], Policy: jobs[0].Rule.Meta().Policy, Jobs: jobs, State: outcome.Pending,
		},
		reason: reason, parent: c.running, left: jobs,
	}
	if cause != nil {
		t.Admission, t.review = &cause.Request, cause.Review
	}
	if t.parent != nil {
		t.depth = t.parent.depth + 1
	}
	c.pending = append(c.pending, t)
	c.server.Log.Requests = append(c.server.Log.Requests, t.UpdateRequest)
}

// Drain works the queue until it is empty. A failed request is tried again after all the others.
func (c *Controller) Drain() {
	c.looping = map[*rule.Policy]bool{}
	for len(c.pending) > 0 {
		round := c.pending
		c.pending = nil
		var retries []*task
		for _, t := range round {
			retries = append(retries, c.follow(t)...)
		}
		c.pending = retries
	}
}

// follow works a task and then, depth first, what it queued: a loop that also
// branches meets the limit at once instead of growing. It returns the tasks to retry.
func (c *Controller) follow(t *task) (retries []*task) {
	c.running = t
	err := c.work(t)
	children := c.pending
	c.running, c.pending = nil, nil

	t.State, t.Message = outcome.Completed, ""
	if err != nil {
		t.State, t.Message = outcome.RequestFailed, err.Error()
		if !t.lastAttempt() && !c.looping[t.Policy] {
			t.State, t.Retries, retries = outcome.Pending, t.Retries+1, []*task{t}
		}
	}
	for _, child := range children {
		retries = append(retries, c.follow(child)...)
	}
	return retries
}

func (t *task) lastAttempt() bool { return t.Retries == maxAttempts-1 }

func (c *Controller) work(t *task) error {
	if t.depth >= MaxChain || t.depth > 0 && c.looping[t.Policy] {
		return c.stopLoop(t)
	}
	var errs []error
	var left []outcome.Job
	for _, job := range t.left {
		if err := c.runJob(t, job); err != nil {
			errs, left = append(errs, fmt.Errorf("%s for %s: %w", job.Rule.Meta().ID(), job.Trigger, err)), append(left, job)
		}
	}
	t.left = left
	return errors.Join(errs...)
}

func (c *Controller) stopLoop(t *task) error {
	known := c.looping[t.Policy]
	var names []string
	for step := t; step != nil; step = step.parent {
		c.looping[step.Policy] = true
		names = append(names, step.Jobs[0].Rule.Meta().ID())
	}
	slices.Sort(names)
	err := fmt.Errorf("a generate loop: %s keep triggering each other past the limit of %d steps",
		strings.Join(slices.Compact(names), " and "), MaxChain)
	if !known {
		c.server.Log.Diagnostics.Add(t.Jobs[0].Rule.Meta().Pos, diag.CodeLimit, err)
	}
	return err
}
