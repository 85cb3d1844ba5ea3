// Command kpol tells what Kyverno would do to Kubernetes manifests, with no cluster.
package main

import (
	"context"
	"io"
	"log"
	"os"

	_ "github.com/kpol-dev/kpol/cmd/kpol/internal/heap"
	"github.com/kpol-dev/kpol/internal/cli"
)

func main() {
	streams := cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}
	muteLibraries()
	os.Exit(cli.Run(context.Background(), os.Args[1:], streams))
}

// muteLibraries leaves standard error to those who are handed it, and to a crash. Helm logs
// values, which may be secret, and kustomize prints a notice for each deprecated field,
// of which vars has no newer spelling. Neither has an option against it.
func muteLibraries() {
	log.SetOutput(io.Discard)
	os.Stderr, _ = os.OpenFile(os.DevNull, os.O_WRONLY, 0) // a nil file refuses writes just as well
}
