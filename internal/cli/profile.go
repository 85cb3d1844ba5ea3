package cli

import (
	"errors"
	"io"
	"os"
	"runtime"
	"runtime/pprof"

	"github.com/spf13/cobra"
)

const bytesPerSample = 512 << 10

// profiles writes the pprof files that the flags ask for.
type profiles struct {
	cpuPath, memoryPath string
	cpu                 *os.File
}

func (p *profiles) attach(root *cobra.Command) {
	root.PersistentFlags().StringVar(&p.cpuPath, "cpuprofile", "", "write a CPU profile to `FILE`")
	root.PersistentFlags().StringVar(&p.memoryPath, "memprofile", "", "write an allocation profile to `FILE`")
	root.PersistentPreRunE = func(*cobra.Command, []string) (err error) {
		if p.memoryPath != "" {
			runtime.MemProfileRate = bytesPerSample
		}
		if p.cpuPath == "" {
			return nil
		}
		if p.cpu, err = os.Create(p.cpuPath); err != nil {
			return err
		}
		return pprof.StartCPUProfile(p.cpu)
	}
}

func (p *profiles) finish() (err error) {
	if p.cpu != nil {
		pprof.StopCPUProfile()
		err = p.cpu.Close()
	}
	if p.memoryPath == "" {
		return err
	}
	return errors.Join(err, writeFile(p.memoryPath, func(w io.Writer) error { return pprof.Lookup("allocs").WriteTo(w, 0) }))
}
