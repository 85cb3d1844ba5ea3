package heap

import (
	"runtime"
	"syscall"
)

// useHugePages asks for huge pages under the next size bytes of heap. Many kernels give
// them only on request, and page faults are otherwise a fifth of a short run.
func useHugePages(size int) {
	// The block is never touched, so it costs no memory. Once freed, it is what the heap grows into.
	_ = syscall.Madvise(make([]byte, size), syscall.MADV_HUGEPAGE) // it is only advice
	runtime.GC()
}
