// Package quiet keeps libraries off standard error. Helm logs values, which may be secret,
// and kustomize prints a notice for each deprecated field; neither has an option against it.
// kpol's own code writes to the streams that it is handed, and so is not affected.
package quiet

import (
	"io"
	"log"
	"os"
	"sync"
)

var lift = func() {}

// Libraries mutes the standard logger and os.Stderr. Only main calls it, before anything else runs.
func Libraries() {
	stderr := os.Stderr
	lift = sync.OnceFunc(func() { os.Stderr = stderr })
	log.SetOutput(io.Discard)
	os.Stderr, _ = os.OpenFile(os.DevNull, os.O_WRONLY, 0) // a nil file refuses writes just as well
}

// Lift gives os.Stderr back for good, for a library that starts a program which may have to
// speak to the user. It must not be called while anything is being rendered.
func Lift() { lift() }
