// Package heap prepares memory for a run, as soon as it is imported. A short run has no garbage
// collection and few page faults, and a long one collects more often rather than outgrow a budget,
// for as long as that is cheap. Setting GOGC or GOMEMLIMIT turns that off.
package heap

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// firstCollection is the amount of memory at which collecting begins.
	firstCollection = 160 << 20
	// laterCollections is the size that the heap may always reach again, however little of it is live.
	laterCollections = 256 << 20
	// budget is what the heap stays within while it can. A smaller one costs much time for little memory.
	budget = 420 << 20
	// leastGrowth is for a run that nears or passes the budget, and so would do little but collect.
	leastGrowth = 50
)

//nolint:gochecknoinits // the linked libraries allocate enough in their own init to start collections
func init() {
	runtime.MemProfileRate = 0 // until a flag asks for a profile
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	debug.SetGCPercent(-1)
	go manage() // on a core that idles while the libraries start
}

func manage() {
	useHugePages(firstCollection)
	debug.SetMemoryLimit(firstCollection)
	for prepared := false; ; {
		live := awaitCollection()
		debug.SetMemoryLimit(math.MaxInt64)
		// Preparing the whole budget at the start would add a twentieth to the shortest runs.
		if !prepared && live > firstCollection/2 {
			prepared = true
			debug.SetGCPercent(-1)
			useHugePages(budget - firstCollection)
		}
		debug.SetGCPercent(growthFor(live))
	}
}

// growthFor returns by how many percent the heap may grow before it is collected again.
func growthFor(live int64) int {
	goal := min(max(3*live, laterCollections), budget)
	return max(leastGrowth, int(100*goal/max(live, 1<<20))-100)
}

// awaitCollection returns the size of the live heap after the next garbage collection.
func awaitCollection() int64 {
	collected := make(chan struct{})
	runtime.AddCleanup(new([64]byte), func(done chan struct{}) { close(done) }, collected)
	<-collected
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}
