package testrun

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/report"
)

// Coverage says which outcomes of each rule the tests saw. An autogen variant
// counts for the rule that it came from, and only a rule that judges can fail.
type Coverage struct{ rules []*covered }

type covered struct {
	meta           *rule.Meta
	passed, failed bool
}

type ruleID struct{ file, kind, policy, rule string }

func idOf(meta *rule.Meta) ruleID {
	file := meta.Policy.Pos().Locate().File
	if absolute, err := filepath.Abs(file); err == nil {
		file = absolute
	}
	id := ruleID{file: file, kind: meta.Policy.Kind, policy: meta.Policy.Name}
	if meta.Policy.Family == rule.Classic {
		id.rule = meta.Written
	}
	return id
}

// Cover counts what the tests saw of their own policies and of the others given.
func Cover(tests []*Test, others []*rule.Policy) Coverage {
	all := map[ruleID]*covered{}
	entry := func(meta *rule.Meta) *covered {
		id := idOf(meta)
		all[id] = cmp.Or(all[id], &covered{meta: meta})
		return all[id]
	}
	for _, t := range tests {
		others = slices.Concat(others, t.Policies)
	}
	for _, policy := range others {
		for _, r := range policy.Rules {
			entry(r.Meta())
		}
	}
	for _, t := range tests {
		for _, result := range t.Seen {
			e := entry(result.Rule)
			e.passed = e.passed || result.Status == rule.Pass
			e.failed = e.failed || result.Status == rule.Fail || result.Status == rule.Warn
		}
	}
	var coverage Coverage
	for _, id := range slices.SortedFunc(maps.Keys(all), func(a, b ruleID) int {
		return cmp.Or(cmp.Compare(a.file, b.file), cmp.Compare(a.policy, b.policy), cmp.Compare(a.kind, b.kind), cmp.Compare(a.rule, b.rule))
	}) {
		coverage.rules = append(coverage.rules, all[id])
	}
	return coverage
}

func (c *covered) canFail() bool {
	return c.meta.Phase == rule.Validate || c.meta.Phase == rule.VerifyImages
}

func (c *covered) unseen() (outcomes []string) {
	if !c.passed {
		outcomes = append(outcomes, "pass")
	}
	if c.canFail() && !c.failed {
		outcomes = append(outcomes, "fail")
	}
	return outcomes
}

func (c Coverage) count() (seen, total int) {
	for _, r := range c.rules {
		outcomes := 1
		if r.canFail() {
			outcomes = 2
		}
		seen, total = seen+outcomes-len(r.unseen()), total+outcomes
	}
	return seen, total
}

// Percent returns the share of outcomes that were seen. With no rule at all it is 0.
func (c Coverage) Percent() float64 {
	seen, total := c.count()
	return 100 * float64(seen) / float64(max(total, 1))
}

// WriteText lists the gaps, and the total.
func (c Coverage) WriteText(w io.Writer) error {
	out := bufio.NewWriter(w)
	for _, r := range c.rules {
		if unseen := r.unseen(); len(unseen) > 0 {
			fmt.Fprintln(out, report.Printable(fmt.Sprintf("%s: no test saw %s %s", r.meta.Pos.Locate(), r.meta.ID(), strings.Join(unseen, " or "))))
		}
	}
	seen, total := c.count()
	fmt.Fprintf(out, "coverage: %.1f%%, %d of %d outcomes of %s\n", c.Percent(), seen, total, diag.Count(len(c.rules), "rule", "rules"))
	return out.Flush()
}
