// Package heap prepares memory for a run, as soon as it is imported: a short run
// has no garbage collection and few page faults. Setting GOGC or GOMEMLIMIT turns this off.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
)

// firstCollection is the amount of memory at which collecting begins.
const firstCollection = 160 << 20

//nolint:gochecknoinits // the linked libraries allocate enough in their own init to start collections
func init() {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	percent := debug.SetGCPercent(-1)
	useHugePages(firstCollection * 3 / 4)
	limit := debug.SetMemoryLimit(firstCollection)
	runtime.AddCleanup(new([64]byte), func(struct{}) {
		debug.SetGCPercent(percent)
		debug.SetMemoryLimit(limit)
	}, struct{}{})
}
