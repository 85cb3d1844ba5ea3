// Command kpol tells what Kyverno would do to Kubernetes manifests, with no cluster.
package main

import (
	"context"
	"os"

	_ "github.com/kpol-dev/kpol/cmd/kpol/internal/heap"
	"github.com/kpol-dev/kpol/internal/cli"
	"github.com/kpol-dev/kpol/internal/diag/quiet"
)

func main() {
	streams := cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}
	quiet.Libraries()
	os.Exit(cli.Run(context.Background(), os.Args[1:], streams))
}
