package kube_test

import (
	"reflect"
	"runtime"
	"testing"

	"github.com/kpol-dev/kpol/internal/kube"
)

func TestAnObjectReadsAlikeInEveryState(t *testing.T) {
	label := func(o *kube.Object) *kube.Object { return o.With("yes", "metadata", "labels", "edited") }
	for _, written := range append(samples(t), object(t, "{apiVersion: v1, kind: Pod, metadata: {name: p, uid: given}}")) {
		want, derived := label(written), written.Rest().Derive(written.Key, label)
		for _, tt := range []struct {
			name   string
			got    *kube.Object
			atRest bool
		}{
			{"packed", want.Rest(), true},
			{"packed and opened", want.Rest().Open(), false},
			{"derived while open", written.Derive(written.Key, label), false},
			{"derived at rest", derived, true},
			{"derived, opened and packed", derived.Open().Rest(), true},
			{"edited after opening, and packed again", label(written.Rest().Open()).Rest(), true},
		} {
			got := tt.got
			if got.Key != want.Key || got.APIVersion() != want.APIVersion() || got.UID() != want.UID() || got.Source != want.Source ||
				!reflect.DeepEqual(got.Tree(), want.Tree()) || got.AtRest() != tt.atRest {
				t.Errorf("%s: got %s %v (at rest: %v), want %s %v", tt.name, got, got.Tree(), got.AtRest(), want, want.Tree())
			}
		}
	}
}

func TestAnObjectAtRestLetsGoOfItsTree(t *testing.T) {
	builds := 0
	written := samples(t)[0].Rest()
	o := written.Derive(written.Key, func(o *kube.Object) *kube.Object {
		builds++
		return o
	})
	o.Tree()
	runtime.GC()
	if o.Tree(); builds != 2 {
		t.Errorf("the tree was built %d times around a garbage collection, want 2", builds)
	}
}
