package planted

import (
	"math/rand/v2"
	"regexp/syntax"
	"strings"
	"unicode"
)

// maxExtra bounds how often a repetition goes beyond its least count, unless it names a greatest one.
const maxExtra = 24

// writeExample writes a random text of the expression's shape. It ignores anchors, so the text may fail to match.
func writeExample(text *strings.Builder, expr *syntax.Regexp, random *rand.Rand) {
	repeat := func(least, most int) {
		if most < 0 {
			most = least + maxExtra
		}
		// A lazy repetition that may be empty is a rule's surroundings, which are short in real files.
		if expr.Flags&syntax.NonGreedy != 0 && least == 0 {
			most = min(most, 3)
		}
		for range least + random.IntN(most-least+1) {
			writeExample(text, expr.Sub[0], random)
		}
	}
	switch expr.Op {
	case syntax.OpLiteral:
		literal := string(expr.Rune)
		if expr.Flags&syntax.FoldCase != 0 && random.IntN(2) == 0 {
			literal = strings.ToLower(literal)
		}
		text.WriteString(literal)
	case syntax.OpCharClass:
		text.WriteRune(pickCharacter(expr.Rune, random))
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		text.WriteRune(pickCharacter([]rune{' ', ' ', '.', '.', '0', '9', 'A', 'Z', 'a', 'z'}, random))
	case syntax.OpCapture, syntax.OpConcat:
		for _, part := range expr.Sub {
			writeExample(text, part, random)
		}
	case syntax.OpAlternate:
		writeExample(text, expr.Sub[random.IntN(len(expr.Sub))], random)
	case syntax.OpQuest:
		repeat(0, 1)
	case syntax.OpStar:
		repeat(0, -1)
	case syntax.OpPlus:
		repeat(1, -1)
	case syntax.OpRepeat:
		repeat(expr.Min, expr.Max)
	}
}

// pickCharacter returns a character that one could type, from ranges given as pairs of first and last.
func pickCharacter(ranges []rune, random *rand.Rand) rune {
	var choices []rune
	for i := 0; i < len(ranges); i += 2 {
		for r := ranges[i]; r <= min(ranges[i+1], unicode.MaxASCII); r++ {
			if unicode.IsPrint(r) || r == '\t' || r == '\n' {
				choices = append(choices, r)
			}
		}
	}
	return choices[random.IntN(len(choices))]
}
