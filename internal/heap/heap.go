// Package heap delays the first garbage collection, as soon as it is imported, so
// that a short run has none. Setting GOGC turns this off.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
)

// firstPercent puts the first collection at 128 MiB, since the runtime scales its 4 MiB minimum by it.
const firstPercent = 3200

//nolint:gochecknoinits // the linked libraries allocate enough in their own init to start collections
func init() {
	if os.Getenv("GOGC") == "" {
		usual := debug.SetGCPercent(firstPercent)
		runtime.AddCleanup(new([64]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
	}
}
