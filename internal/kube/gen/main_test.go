package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// TestMarkersAreCurrent fails when the Kubernetes modules have changed; go generate mends that.
func TestMarkersAreCurrent(t *testing.T) {
	fresh := filepath.Join(t.TempDir(), "markers.go")
	t.Chdir("..")
	if err := generate(fresh); err != nil {
		t.Fatal(err)
	}
	want, _ := os.ReadFile(fresh)
	got, _ := os.ReadFile("markers.go")
	if diff := cmp.Diff(string(want), string(got)); diff != "" || len(want) == 0 {
		t.Errorf("markers.go is out of date (-want +got):\n%s", diff)
	}
}
