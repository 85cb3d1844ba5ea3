package kube_test

import (
	"reflect"
	"runtime"
	"testing"

	"github.com/kpol-dev/kpol/internal/kube"
)

func packed(o *kube.Object) *kube.Object {
	o = o.WithTree(o.Tree())
	o.Pack()
	return o
}

func released(o *kube.Object) *kube.Object {
	o.Release()
	return o
}

func TestAnObjectReadsAlikeHoweverItIsHeld(t *testing.T) {
	label := func(o *kube.Object) *kube.Object { return o.With("yes", "metadata", "labels", "edited") }
	same := func(o *kube.Object) *kube.Object { return o }
	for _, sample := range append(samples(t), object(t, "{apiVersion: v1, kind: Pod, metadata: {name: p, uid: given}}")) {
		written := kube.New(sample.Tree(), sample.Source)
		written.Rendering = &kube.Rendering{Root: "overlay"}
		want, key := label(written), written.Key
		for name, got := range map[string]*kube.Object{
			"released":                  released(label(written)),
			"packed":                    packed(want),
			"derived":                   written.Derive(key, label),
			"derived from a packed one": packed(written).Derive(key, label),
			"derived twice":             released(packed(written).Derive(key, label)).Derive(key, same),
			"acquired":                  packed(want).Acquire(),
			"acquired and released":     released(packed(written).Derive(key, label).Acquire()),
			"edited and packed again":   released(label(packed(written))),
		} {
			edited, _ := got.Lookup("metadata", "labels", "edited")
			if got.Key != key || got.APIVersion() != want.APIVersion() || got.UID() != want.UID() || got.Copy() != want.Copy() ||
				got.Root() != "overlay" || edited != "yes" || !reflect.DeepEqual(got.Tree(), want.Tree()) {
				t.Errorf("%s: got %s %v, want %s %v", name, got, got.Tree(), want, want.Tree())
			}
		}
	}
}

func TestWhatDescendsFromAPackedObjectLetsGoOfItsTree(t *testing.T) {
	sample := samples(t)[0]
	plain, thrifty := kube.New(sample.Tree(), nil), packed(sample)
	for _, tt := range []struct {
		name   string
		object *kube.Object
		want   bool
	}{
		{"an edit of a plain object", plain.With("x", "metadata", "name"), false},
		{"an edit", thrifty.With("x", "metadata", "name"), true},
		{"a spawned object", thrifty.Spawn(sample.Tree(), nil), true},
		{"a derived object", thrifty.Derive(thrifty.Key, func(o *kube.Object) *kube.Object { return o }), true},
	} {
		before := released(tt.object).Tree()
		runtime.GC()
		if got := reflect.ValueOf(before).Pointer() != reflect.ValueOf(tt.object.Tree()).Pointer(); got != tt.want {
			t.Errorf("%s: its tree was built anew after a garbage collection: %v, want %v", tt.name, got, tt.want)
		}
		runtime.KeepAlive(before)
	}
}
