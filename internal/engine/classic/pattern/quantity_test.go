package pattern

import (
	"cmp"
	"testing"
)

func TestCompareQuantities(t *testing.T) {
	rising := [][]string{
		{"-2e999999999"},
		{"-1e999999999"},
		{"-1e400"},
		{"-1"},
		{"0", "0e999999999"},
		{"1n", "1e-400"},
		{"1Gi", "1024Mi"},
		{"1e400", "1000000000000000000000e379"},
		{"9e999999998"},
		{"1e999999999", "10e999999998", "0.1e1000000000"},
	}
	for i, equals := range rising {
		for j, others := range rising {
			for _, a := range equals {
				for _, b := range others {
					x, xParsed := ParseQuantity(a)
					y, yParsed := ParseQuantity(b)
					if got := CompareQuantities(x, y); !xParsed || !yParsed || got != cmp.Compare(i, j) {
						t.Errorf("%s (%v) against %s (%v) = %d, want %d", a, xParsed, b, yParsed, got, cmp.Compare(i, j))
					}
				}
			}
		}
	}
}

func TestEndlessQuantitiesAreText(t *testing.T) {
	for _, text := range []string{"1e-999999999", "1234567890123456789e999999999", "1e3000000000"} {
		if _, ok := ParseQuantity(text); ok {
			t.Errorf("%s is taken for a quantity", text)
		}
	}
}
