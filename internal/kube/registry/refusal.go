package registry

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

// Refusal is an answer of the API server that is no success.
type Refusal struct {
	Message string  // in the server's words
	Causes  []Cause // at least one
	// Crowded says that a quota has too little left.
	Crowded bool
}

// Cause is one thing that is wrong.
type Cause struct {
	Path value.Path // of the field, or of the nearest one that the object has
	// Sort is the same for the same fault, whatever the values and the order of the lists.
	Sort string
	Text string
	// Aside marks the remark that, because of the other causes, a CRD's rules were not run.
	Aside bool
}

func sortOf(fault, field string) string {
	return fault + " " + strings.Map(func(r rune) rune {
		if unicode.IsDigit(r) {
			return -1
		}
		return r
	}, field)
}

func (r *Refusal) Error() string { return r.Message }

// Refuse returns a refusal with one cause.
func Refuse(message string, path ...string) *Refusal {
	return &Refusal{Message: message, Causes: []Cause{{Path: path, Text: message}}}
}

// Reworded returns the refusal with other words than the server's: a prefix before each cause.
func (r *Refusal) Reworded(prefix string) *Refusal {
	other, texts := &Refusal{Causes: slices.Clone(r.Causes)}, make([]string, len(r.Causes))
	for i := range other.Causes {
		other.Causes[i].Text = prefix + other.Causes[i].Text
		texts[i] = other.Causes[i].Text
	}
	other.Message = strings.Join(texts, ", ")
	return other
}

// Invalid returns the refusal of an object for its errors, or nil if there are none.
func Invalid(o *kube.Object, errs field.ErrorList) *Refusal {
	if len(errs) == 0 {
		return nil
	}
	// Validation ranges over maps, so its own order differs from run to run.
	slices.SortFunc(errs, func(a, b *field.Error) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Field, b.Field), cmp.Compare(a.Error(), b.Error()))
	})
	refusal := &Refusal{Message: apierrors.NewInvalid(o.GroupKind(), o.Name, errs).Error()}
	for _, err := range slices.CompactFunc(errs, func(a, b *field.Error) bool { return a.Error() == b.Error() }) {
		refusal.Causes = append(refusal.Causes, Cause{
			Path: blamed(err, o.Tree()), Sort: sortOf(string(err.Type), err.Field), Text: brief(err),
			Aside: strings.HasPrefix(err.Detail, "some validation rules were not checked"),
		})
	}
	return refusal
}

// rank puts last the remarks that are about no field, such as that some rules were not checked.
func rank(err *field.Error) int {
	if err.Field == "<nil>" {
		return 1
	}
	return 0
}

// brief leaves out a value that would fill the screen, as that of a whole immutable template does.
func brief(err *field.Error) string {
	const longest = 160
	short := *err
	if len(err.ErrorBody())-len(err.Detail) > longest {
		short.BadValue = field.OmitValueType{}
	}
	return strings.TrimPrefix(short.Error(), "<nil>: ")
}

func blamed(err *field.Error, tree map[string]any) value.Path {
	path, rest := resolve(err.Field, tree)
	if missing, _, _ := strings.Cut(rest, "."); missing != "" && err.Type == field.ErrorTypeRequired && !strings.ContainsAny(missing, "[]<") {
		return path.Field(missing)
	}
	// Of a map such as the labels the server names the bad key or value and not its place, and some
	// of its paths are those of its own types. So the value is looked for below where the path leads.
	var places []value.Path
	if bad, isText := err.BadValue.(string); isText && bad != "" && len(path) > 0 {
		node, _ := value.Lookup(tree, path...)
		value.Walk(node, func(below value.Path, child any) {
			if len(below) > 0 && (child == bad || below[len(below)-1] == bad && !value.IsIndex(bad)) {
				places = append(places, slices.Concat(path, below))
			}
		})
	}
	if len(places) == 1 {
		return places[0]
	}
	return path
}

// resolve follows a field as the server writes it, such as spec.ports[0].name or data[a.b], through
// a tree, and returns what is left where the tree ends. Only the tree can tell which dots part keys.
func resolve(text string, node any) (path value.Path, rest string) {
	for rest = text; rest != ""; rest = strings.TrimPrefix(rest, ".") {
		step, width := firstStep(rest, node)
		if width == 0 {
			break
		}
		node, _ = value.Lookup(node, step)
		path, rest = append(path, step), rest[width:]
	}
	return path, rest
}

func firstStep(text string, node any) (step string, width int) {
	if inner, bracketed := strings.CutPrefix(text, "["); bracketed {
		step, _, closed := strings.Cut(inner, "]")
		if _, exists := value.Lookup(node, step); exists && closed {
			return step, len(step) + len("[]")
		}
		return "", 0
	}
	if items := value.ListAt(node); items != nil {
		step, _, _ = strings.Cut(text, ".")
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(items) {
			return step, len(step)
		}
		return "", 0
	}
	for key := range value.MapAt(node) {
		if after, ok := strings.CutPrefix(text, key); ok && len(key) > len(step) && (after == "" || after[0] == '.' || after[0] == '[') {
			step = key
		}
	}
	return step, len(step)
}
