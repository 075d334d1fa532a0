package patch

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

const (
	// MaxText and maxLines bound one version of a file that is compared.
	MaxText  = 16 << 20
	maxLines = 1 << 20
	// minRun is the shortest run of text that is shown of a binary file. Compressed data has about one in 8 MB.
	minRun = 16
)

// View is what a person can read of one version of a file.
type View struct {
	Text []byte
	// Binary is set where Text is not the content itself, but only the text that is in it.
	Binary bool
	// TooLarge is set where there is more text than can be compared. Text is then empty.
	TooLarge bool
}

// Read returns the view of some content. Only the bytes decide: no name, attribute or stray zero byte hides text.
func Read(content io.Reader, size int64) (View, error) {
	if size > MaxText {
		return readRuns(content)
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(content, data); err != nil {
		return View{}, err
	}
	var zeros, controls, plain int
	for _, b := range data {
		switch {
		case b == 0:
			zeros++
		case isPlain(b):
			plain++
		case b < 0x80:
			controls++
		}
	}
	// Text in any script and encoding has almost no control characters, and random bytes have one in nine.
	fewControls := controls*20 <= len(data)-zeros && zeros*4 <= len(data)*3
	switch {
	case plain*2 <= len(data) && !fewControls:
		return readRuns(bytes.NewReader(data))
	case zeros*4 > len(data): // UTF-16 or UTF-32
		return newView(bytes.ReplaceAll(data, []byte{0}, nil), true), nil
	}
	return newView(data, false), nil
}

func newView(text []byte, binary bool) View {
	if len(text) > MaxText || bytes.Count(text, []byte("\n")) > maxLines {
		return View{Binary: binary, TooLarge: true}
	}
	return View{Text: text, Binary: binary}
}

func isPlain(b byte) bool { return b >= ' ' && b < 0x7f || b == '\n' || b == '\r' || b == '\t' }

// readRuns keeps each long run of text, on a line of its own. A shell skips zero bytes, so they do not end a run.
func readRuns(content io.Reader) (View, error) {
	var text []byte
	runStart := 0
	endRun := func() {
		if len(text)-runStart < minRun {
			text = text[:runStart]
		} else if text[len(text)-1] != '\n' {
			text = append(text, '\n')
		}
		runStart = len(text)
	}
	for input := bufio.NewReaderSize(content, 64<<10); len(text) <= MaxText; {
		b, err := input.ReadByte()
		switch {
		case errors.Is(err, io.EOF):
			endRun()
			return newView(text, true), nil
		case err != nil:
			return View{}, err
		case isPlain(b):
			text = append(text, b)
		case b != 0:
			endRun()
		}
	}
	return View{TooLarge: true}, nil
}
