// Package baseline keeps the violations that a team has accepted for now. An
// entry names one rule on one object of one root, so it outlives edits to the
// file and excuses nothing else. An error is never excused.
package baseline

import (
	"cmp"
	"maps"
	"path/filepath"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/outcome"
)

// CodeStale marks the warning about an entry that excuses nothing.
const CodeStale diag.Code = "stale-baseline"

// subject is one copy of an object.
type subject struct {
	root   string // relative to the baseline; for a plain manifest, its file
	object string // "Kind.group namespace/name"
}

type entry struct {
	subject
	policy, rule string
}

// Baseline is the content of one baseline file.
type Baseline struct {
	file    string
	entries map[entry]diag.Pos
	roots   map[string]string // as entries write them, by their names in the run
}

// New returns an empty baseline that belongs in a file.
func New(file string) *Baseline {
	return &Baseline{file: file, entries: map[entry]diag.Pos{}, roots: map[string]string{}}
}

func (b *Baseline) subjectOf(o *kube.Object) subject {
	s := subject{object: o.GroupKind().String() + " " + o.Path()}
	if o.Source != nil {
		s.root = b.relative(o.Home())
	}
	return s
}

// relative makes a root the same wherever kpol runs and however its paths are typed.
func (b *Baseline) relative(root string) string {
	if _, known := b.roots[root]; !known {
		b.roots[root] = root
		dir, _ := filepath.Abs(filepath.Dir(b.file)) // if either fails, so does Rel
		absolute, _ := filepath.Abs(root)
		if relative, err := filepath.Rel(dir, absolute); err == nil {
			b.roots[root] = filepath.ToSlash(relative)
		}
	}
	return b.roots[root]
}

func (b *Baseline) entryOf(review *rule.Review, result *rule.Result) entry {
	return entry{b.subjectOf(review.Object), result.Rule.Policy.Path(), result.Rule.Name}
}

// isViolation includes the denial by a policy that is not scored, which is a warning.
func isViolation(result *rule.Result) bool {
	return result.Status == rule.Fail || result.Status == rule.Warn && result.Denies
}

// stale returns the entries that an outcome disproves. A partial one speaks only for the objects that it judged.
func (b *Baseline) stale(record *outcome.Record, partial bool) map[entry]diag.Pos {
	stale, judged := maps.Clone(b.entries), map[subject]bool{}
	for _, review := range record.Reviews {
		judged[b.subjectOf(review.Object)] = true
		for i := range review.Results {
			if e := (outcome.Entry{Result: &review.Results[i], Review: review}); e.IsFinding() {
				delete(stale, b.entryOf(review, e.Result))
			}
		}
	}
	installed := map[string]bool{}
	for _, policy := range record.Policies {
		installed[policy.Path()] = true
	}
	maps.DeleteFunc(stale, func(e entry, _ diag.Pos) bool { return partial && (!judged[e.subject] || !installed[e.policy]) })
	return stale
}

// Stale warns of each entry whose violation is gone. Call it before Excuse.
func (b *Baseline) Stale(record *outcome.Record, partial bool) diag.List {
	var warnings diag.List
	for e, at := range b.stale(record, partial) {
		warnings.Warnf(at, CodeStale, "stale entry: %s in %s no longer violates %s", e.object, cmp.Or(e.root, "the cluster"), e.policy)
	}
	return warnings
}

// Update adds the violations of an outcome, and removes the stale entries.
func (b *Baseline) Update(record *outcome.Record, partial bool) (added, removed int) {
	for e := range b.stale(record, partial) {
		delete(b.entries, e)
		removed++
	}
	kept := len(b.entries)
	eachViolation(record, func(review *rule.Review, result *rule.Result) {
		b.entries[b.entryOf(review, result)] = diag.InFile(b.file, 0)
	})
	return len(b.entries) - kept, removed
}

// Excuse turns the listed violations into skips. It counts them, and those among them for which a cluster denies.
func (b *Baseline) Excuse(record *outcome.Record) (excused, denying int) {
	eachViolation(record, func(review *rule.Review, result *rule.Result) {
		if _, listed := b.entries[b.entryOf(review, result)]; !listed {
			return
		}
		result.Status, result.Cause = rule.Skip, rule.CauseBaseline
		if excused++; result.Denies {
			denying++
		}
	})
	return excused, denying
}

func eachViolation(record *outcome.Record, do func(*rule.Review, *rule.Result)) {
	for _, review := range record.Reviews {
		for i := range review.Results {
			if isViolation(&review.Results[i]) {
				do(review, &review.Results[i])
			}
		}
	}
}
