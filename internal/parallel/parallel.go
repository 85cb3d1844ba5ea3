// Package parallel spreads numbered jobs over goroutines. Each job writes only
// its own slot, so the outcome does not depend on the number of workers.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// For calls job for 0 to n-1 and waits. With workers below 1 it uses every core.
func For(workers, n int, job func(i int)) {
	ForWorker(workers, n, func() func(int) { return job })
}

// ForWorker is For with state: each worker calls start once for its own job function.
// A worker sees its jobs in rising order.
func ForWorker(workers, n int, start func() func(i int)) {
	if workers < 1 {
		workers = runtime.GOMAXPROCS(0)
	}
	var next atomic.Int64
	work := func() {
		job := start()
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			job(i)
		}
	}
	var group sync.WaitGroup
	for range min(workers, n) - 1 {
		group.Go(work)
	}
	work()
	group.Wait()
}
