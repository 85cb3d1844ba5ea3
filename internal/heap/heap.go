// Package heap sets the garbage collector up for a run, as soon as it is imported.
// A short run has no collection at all, and a large one stays within 1 GiB for as long as
// its data fits. Setting GOGC or GOMEMLIMIT turns this off.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// firstPercent puts the first collection at 64 MiB, since the runtime scales its 4 MiB minimum by it.
	firstPercent = 1600
	usualPercent = 100
	// softLimit leaves room below 1 GiB for the program's own text.
	softLimit = 920 << 20
)

//nolint:gochecknoinits // the linked libraries allocate enough in their own init to start collections
func init() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(firstPercent)
		afterNextCollection()
	}
}

func afterNextCollection() {
	runtime.AddCleanup(new([64]byte), func(struct{}) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		debug.SetGCPercent(usualPercent)
		// A limit close to the live data would keep the collector running for nothing.
		debug.SetMemoryLimit(max(softLimit, int64(live[0].Value.Uint64())/5*6))
		afterNextCollection()
	}, struct{}{})
}
