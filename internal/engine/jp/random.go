package jp

import (
	"errors"
	"math/rand/v2"
	"regexp/syntax"
	"time"
)

// openRepeat is how far *, + and {n,} go beyond their minimum.
const openRepeat = 16

type realHost struct{}

func (realHost) Now() time.Time { return time.Now() }
func (realHost) Seed() uint64   { return rand.Uint64() } //nolint:gosec // the text is never deployed

func random(c call) (any, error) { return RandomText(c.str(0), c.host.Seed()) }

// RandomText returns text that fits a regular expression and depends only on it and on seed.
func RandomText(pattern string, seed uint64) (string, error) {
	if pattern == "" {
		return "", errors.New("no pattern provided")
	}
	re, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return "", err
	}
	return string(generate(nil, re, rand.New(rand.NewPCG(seed, 0)))), nil //nolint:gosec // it must be reproducible
}

// randomLimit ends the growth of nested repeats.
const randomLimit = 1 << 20

func generate(text []rune, re *syntax.Regexp, chance *rand.Rand) []rune {
	least, most := 1, 1
	switch re.Op {
	case syntax.OpLiteral:
		return append(text, re.Rune...)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return append(text, pick([]rune{'!', '~'}, chance))
	case syntax.OpCharClass:
		if len(re.Rune) > 0 {
			return append(text, pick(re.Rune, chance))
		}
	case syntax.OpAlternate:
		return generate(text, re.Sub[chance.IntN(len(re.Sub))], chance)
	case syntax.OpQuest:
		least = 0
	case syntax.OpStar:
		least, most = 0, -1
	case syntax.OpPlus:
		most = -1
	case syntax.OpRepeat:
		least, most = re.Min, re.Max
	default:
	}
	if most < 0 {
		most = least + openRepeat
	}
	for n := least + chance.IntN(most-least+1); n > 0 && len(text) < randomLimit; n-- {
		for _, part := range re.Sub {
			text = generate(text, part, chance)
		}
	}
	return text
}

// pick draws one rune from ranges, which holds the first and last rune of each.
func pick(ranges []rune, chance *rand.Rand) rune {
	var total rune
	for i := 0; i < len(ranges); i += 2 {
		total += ranges[i+1] - ranges[i] + 1
	}
	n := chance.Int32N(total)
	for n > ranges[1]-ranges[0] {
		n -= ranges[1] - ranges[0] + 1
		ranges = ranges[2:]
	}
	return ranges[0] + n
}
