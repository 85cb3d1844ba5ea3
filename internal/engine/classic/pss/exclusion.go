package pss

import (
	"regexp"
	"slices"
	"sync"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/value"
)

// Exclusion excuses a control: in the containers that run one of Images, or without Images in the pod's own fields.
type Exclusion struct {
	At              diag.Pos
	ControlName     string   `json:"controlName" required:"true"`
	Images          []string `json:"images"`
	RestrictedField string   `json:"restrictedField"`
	Values          []string `json:"values"`
}

// CheckExclusions returns what a cluster refuses in exclusions.
func CheckExclusions(exclusions []Exclusion) diag.List {
	var problems diag.List
	for _, e := range exclusions {
		switch c, known := controlNamed(e.ControlName); {
		case !known:
			var names []string
			for _, c := range controls() {
				names = append(names, c.name)
			}
			problems.Errorf(e.At.Field("controlName"), diag.CodeValue,
				"unknown Pod Security control %q%s", e.ControlName, diag.Suggest(e.ControlName, names))
		case c.pod == nil && len(e.Images) == 0:
			problems.Errorf(e.At, diag.CodePolicy, "%q is a control on containers, so its exclusion needs images", c.name)
		case c.container == nil && len(e.Images) > 0:
			problems.Errorf(e.At.Field("images"), diag.CodePolicy, "%q is a control on the pod, so its exclusion takes no images", c.name)
		}
		if (e.RestrictedField == "") != (len(e.Values) == 0) {
			problems.Errorf(e.At, diag.CodePolicy, "restrictedField and values must be given together")
		}
	}
	return problems
}

// exclude drops the findings that exclusions excuse, and the violations that thereby lose their last. It reuses violations.
func exclude(violations []violation, exclusions []Exclusion, p *pod) []violation {
	remaining := violations[:0]
	for _, v := range violations {
		before := len(v.findings)
		for _, e := range exclusions {
			if e.ControlName == v.name {
				v.findings = e.apply(v.test, slices.Clone(v.findings), p)
			}
		}
		if before == 0 || len(v.findings) > 0 {
			remaining = append(remaining, v)
		}
	}
	return remaining
}

func (e Exclusion) apply(t test, findings []finding, p *pod) []finding {
	if len(e.Images) > 0 {
		return slices.DeleteFunc(findings, func(f finding) bool {
			return isContainerField(f.path) && e.covers(f) &&
				value.AnyWildcard(e.Images, value.StringAt(p.tree, f.path[:3].Field("image")...))
		})
	}
	findings = slices.DeleteFunc(findings, func(f finding) bool { return !isContainerField(f.path) && e.covers(f) })

	// Kyverno finds the pod's own faults by swapping its containers for one blank
	// one. What that lacks is excused too, in the first container at fault.
	blank := value.With(p.tree, []any{map[string]any{}}, "spec", "containers")
	blank = value.Without(value.Without(blank, "spec", "initContainers"), "spec", "ephemeralContainers")
	for _, lack := range t.findings(blank) {
		if isContainerField(lack.path) && e.covers(lack) {
			if i := slices.IndexFunc(findings, func(f finding) bool { return f.pattern() == lack.pattern() }); i >= 0 {
				findings = slices.Delete(findings, i, i+1)
			}
		}
	}
	return findings
}

// covers reports whether the exclusion names the finding's field and all its values.
func (e Exclusion) covers(f finding) bool {
	return e.RestrictedField == "" || e.RestrictedField == f.pattern() &&
		!slices.ContainsFunc(f.values, func(v string) bool { return !value.AnyWildcard(e.Values, v) })
}

var digits = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d+`) })

// pattern writes the field as restrictedField does: with * for any number.
func (f finding) pattern() string { return digits().ReplaceAllString(f.field(), "*") }
