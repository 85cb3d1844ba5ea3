package classic

import (
	"slices"
	"testing"

	"github.com/kpol-dev/kpol/internal/testkit/worldtest"
)

func TestCheckUpdate(t *testing.T) {
	const (
		plain   = "generate: {name: a}"
		synced  = "generate: {name: a, synchronize: true}"
		secrets = "match: {resources: {kinds: [Secret]}}, "
	)
	for _, tt := range []struct {
		name, before, after string
		retargeted          []string
		refused             bool
	}{
		{"new data", plain, "generate: {name: a, data: {a: b}}", nil, false},
		{"a new name", plain, "generate: {name: b}", []string{"r"}, false},
		{"a new match", plain, secrets + plain, nil, false},
		{"a new match under synchronize", synced, secrets + synced, nil, true},
		{"new preconditions", plain, "preconditions: {all: []}, " + plain, nil, true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			docs := worldtest.Parse(t, clusterPolicy("", tt.before)+"\n---\n"+clusterPolicy("", tt.after))
			if got, err := CheckUpdate(docs[0], docs[1]); !slices.Equal(got, tt.retargeted) || (err != nil) != tt.refused {
				t.Errorf("from %s to %s: %v, %v, want %v, refused: %v", tt.before, tt.after, got, err, tt.retargeted, tt.refused)
			}
		})
	}
}

func TestCheckUpdateLetsRulesComeAndGo(t *testing.T) {
	const first, second = "generate: {name: a}", "generate: {name: b}"
	one, two := clusterPolicy("", first), clusterPolicy("", first, second)
	edited := clusterPolicy("", "preconditions: {all: []}, "+first, second)
	for _, tt := range []struct {
		name, before, after string
		refused             bool
	}{
		{"a rule is added", one, two, false},
		{"a rule is removed", two, one, false},
		{"a rule is added and the other edited", one, edited, true},
		{"a rule is removed and the other edited", edited, one, true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			docs := worldtest.Parse(t, tt.before+"\n---\n"+tt.after)
			if got, err := CheckUpdate(docs[0], docs[1]); got != nil || (err != nil) != tt.refused {
				t.Errorf("got %v, %v, want refused: %v", got, err, tt.refused)
			}
		})
	}
}
