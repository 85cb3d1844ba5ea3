package pattern

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"gopkg.in/inf.v0"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Any string of a manifest may be read as a quantity, and a hash can look like 1e987654321.
// Kubernetes would write out all the digits of that, which takes hours.

// ParseQuantity parses a Kubernetes quantity, unless that would take a million digits.
func ParseQuantity(text string) (resource.Quantity, bool) {
	if !startsLikeNumber(text) || expandsWhenParsed(text) {
		return resource.Quantity{}, false
	}
	quantity, err := resource.ParseQuantity(text)
	return quantity, err == nil
}

// expandsWhenParsed reports whether text has a huge exponent, and does not fit the compact form of a quantity.
func expandsWhenParsed(text string) bool {
	const hugeExponent, compactDigits = 1_000_000, 18
	mark := strings.IndexAny(text, "eE")
	if mark < 0 {
		return false
	}
	exponent, _ := strconv.ParseInt(text[mark+1:], 10, 64)
	return exponent <= -hugeExponent || exponent >= math.MaxInt32 || exponent >= hugeExponent && mark >= compactDigits
}

// CompareQuantities orders two quantities, and writes to neither.
func CompareQuantities(a, b resource.Quantity) int {
	a, b = a.DeepCopy(), b.DeepCopy()
	if math.Abs(a.AsApproximateFloat64()-b.AsApproximateFloat64()) <= math.MaxFloat64 {
		return a.Cmp(b)
	}
	if a.Sign() != b.Sign() || a.Sign() == 0 {
		return cmp.Compare(a.Sign(), b.Sign())
	}
	x, y := a.AsDec(), b.AsDec()
	if order := cmp.Compare(magnitude(x), magnitude(y)); order != 0 {
		return order * a.Sign()
	}
	return x.Cmp(y)
}

// magnitude counts the digits before the decimal point.
func magnitude(d *inf.Dec) int64 {
	return int64(len(strings.TrimPrefix(d.UnscaledBig().String(), "-"))) - int64(d.Scale())
}
