package input

import (
	"path/filepath"
	"strings"

	"github.com/kpol-dev/kpol/internal/kube"
)

// Nearness rates how likely a copy of an object is to be in the same cluster as asker:
// the one rendered with it comes first, and then the one whose file lies closest.
func Nearness(candidate, asker *kube.Object) (score int) {
	if candidate.Source == nil {
		return 0
	}
	x, y := strings.Split(filepath.ToSlash(candidate.Source.File), "/"), strings.Split(filepath.ToSlash(asker.Source.File), "/")
	for score < min(len(x), len(y)) && x[score] == y[score] {
		score++
	}
	if candidate.Root() == asker.Root() {
		score += len(y) + 1
	}
	return score
}
