// Package policyreport groups a run's results into PolicyReports, as Kyverno's
// reports controller does. It changes no status.
package policyreport

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/outcome"
)

// Scope says which results share a report.
type Scope string

// The scopes.
const (
	ByResource  Scope = "resource"
	ByNamespace Scope = "namespace"
	ByCluster   Scope = "cluster"
	ByHelm      Scope = "helm" // by namespace, chart and policy
)

// ParseScope checks the name of a scope.
func ParseScope(name string) (Scope, error) {
	names := []string{string(ByResource), string(ByNamespace), string(ByCluster), string(ByHelm)}
	if !slices.Contains(names, name) {
		return "", fmt.Errorf("unknown report scope %q (want %s)%s", name, strings.Join(names, ", "), diag.Suggest(name, names))
	}
	return Scope(name), nil
}

// DefaultChunkSize is the number of results at which a report of several objects splits.
const DefaultChunkSize = 1000

const (
	chartLabel = "helm.sh/chart"
	namePrefix = "kyverno-policyreport"
)

// Options shape the reports. The zero value gives one report per object.
type Options struct {
	Scope       Scope
	ChunkSize   int  // below 1, DefaultChunkSize
	OpenReports bool // openreports.io instead of wgpolicyk8s.io
}

// Report is one PolicyReport or, without a namespace, one ClusterPolicyReport.
type Report struct {
	name, namespace string
	object          *kube.Object // for a report about one object
	chart           string       // for a report about a Helm chart
	// subjects holds those of a report about one object. Their entries are sorted when it is written, which spares a copy of them all.
	subjects    []*outcome.Subject
	entries     []outcome.Entry // of any other report
	now         time.Time
	openReports bool
}

// Group returns the reports, by namespace first. Their results are ordered by object, file, policy and rule.
func Group(subjects []*outcome.Subject, now time.Time, opts Options) []*Report {
	subjects = ordered(subjects)
	var reports []*Report
	if opts.Scope == "" || opts.Scope == ByResource {
		reports = byResource(subjects)
	} else {
		if opts.ChunkSize < 1 {
			opts.ChunkSize = DefaultChunkSize
		}
		reports = chunked(merged(subjects, opts.Scope), opts.ChunkSize)
	}
	for _, report := range reports {
		report.now, report.openReports = now, opts.OpenReports
	}
	return reports
}

// ordered returns the subjects that have results, sorted.
func ordered(subjects []*outcome.Subject) []*outcome.Subject {
	subjects = slices.DeleteFunc(slices.Clone(subjects), func(s *outcome.Subject) bool { return len(s.Entries) == 0 })
	slices.SortStableFunc(subjects, func(a, b *outcome.Subject) int {
		if order := a.Object.Compare(b.Object.Key); order != 0 {
			return order
		}
		x, y := a.Object.Pos().Locate(), b.Object.Pos().Locate()
		return cmp.Or(cmp.Compare(x.File, y.File), cmp.Compare(x.Line, y.Line))
	})
	return subjects
}

// entriesOf returns those of each subject in turn, by policy and rule.
func entriesOf(subjects ...*outcome.Subject) (entries []outcome.Entry) {
	for _, subject := range subjects {
		start := len(entries)
		entries = append(entries, subject.Entries...)
		slices.SortStableFunc(entries[start:], func(a, b outcome.Entry) int {
			if a.Rule.Policy != b.Rule.Policy {
				return cmp.Or(strings.Compare(a.Rule.Policy.Path(), b.Rule.Policy.Path()), strings.Compare(a.Rule.Name, b.Rule.Name))
			}
			return strings.Compare(a.Rule.Name, b.Rule.Name)
		})
	}
	return entries
}

func (r *Report) results() []outcome.Entry { return append(entriesOf(r.subjects...), r.entries...) }

func byResource(subjects []*outcome.Subject) (reports []*Report) {
	for len(subjects) > 0 {
		object, n := subjects[0].Object, 1
		for n < len(subjects) && subjects[n].Object.Key == object.Key {
			n++
		}
		reports = append(reports, &Report{name: object.UID(), namespace: object.Namespace, object: object, subjects: subjects[:n]})
		subjects = subjects[n:]
	}
	return reports
}

func merged(subjects []*outcome.Subject, scope Scope) []*Report {
	type groupID struct{ namespace, chart, policy string }
	groups := map[groupID]*Report{}
	var reports []*Report
	for _, subject := range subjects {
		var id groupID
		if scope != ByCluster {
			id.namespace = subject.Object.Namespace
		}
		if scope == ByHelm {
			id.chart = subject.Object.Labels().Get(chartLabel)
		}
		for _, entry := range entriesOf(subject) {
			if id.chart != "" {
				id.policy = entry.Rule.Policy.Name
			}
			report := groups[id]
			if report == nil {
				report = &Report{name: groupName(id.namespace, id.chart, id.policy), namespace: id.namespace, chart: id.chart}
				groups[id] = report
				reports = append(reports, report)
			}
			report.entries = append(report.entries, entry)
		}
	}
	slices.SortStableFunc(reports, func(a, b *Report) int {
		return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name))
	})
	return reports
}

func groupName(namespace, chart, policy string) string {
	name := namePrefix + "-" + chart + "-" + policy
	switch {
	case chart == "" && namespace == "":
		return "kyverno-clusterpolicyreport"
	case chart == "":
		return namePrefix + "-" + namespace
	}
	// Helm writes the + of a chart's version as _, which a name cannot hold.
	name = strings.ToLower(strings.NewReplacer("_", "-", "+", "-").Replace(name))
	const roomForChunk = "-1000000"
	if len(validation.IsDNS1123Subdomain(name+roomForChunk)) > 0 {
		return namePrefix + "-" + kube.DeriveUID(chart, policy)
	}
	return name
}

// chunked splits long reports. Parts after the first, and reports whose names collide, are numbered from 2.
func chunked(whole []*Report, size int) []*Report {
	var reports []*Report
	taken := map[[2]string]bool{}
	for _, report := range whole {
		number := 1
		for entries := range slices.Chunk(report.entries, size) {
			part := *report
			part.entries = entries
			for taken[[2]string{part.namespace, part.name}] {
				number++
				part.name = report.name + "-" + strconv.Itoa(number)
			}
			taken[[2]string{part.namespace, part.name}] = true
			reports = append(reports, &part)
		}
	}
	return reports
}
