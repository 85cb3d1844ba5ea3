// Package heap prepares memory for a run, as soon as it is imported: a short run
// has no garbage collection and few page faults. Setting GOGC turns this off.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
)

const (
	// firstCollection is the size of the heap at which collecting begins.
	firstCollection = 128 << 20
	// runtimeMinimum is the smallest heap that the runtime collects, at GOGC=100.
	runtimeMinimum = 4 << 20
)

//nolint:gochecknoinits // the linked libraries allocate enough in their own init to start collections
func init() {
	if os.Getenv("GOGC") != "" {
		return
	}
	usual := debug.SetGCPercent(-1)
	useHugePages(firstCollection)
	debug.SetGCPercent(100 * firstCollection / runtimeMinimum)
	runtime.AddCleanup(new([64]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
