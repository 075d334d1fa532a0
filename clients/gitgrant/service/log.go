package service

import (
	"fmt"
	"io"
	"log/slog"

	"github.com/gitgrant/gitgrant/internal/scan/passwords"
)

// NewLog returns the service's log. The detectors would make this program several times larger, so it masks
// passwords and whatever looks like a key.
func NewLog(out io.Writer) *slog.Logger {
	mask := func(_ []string, attr slog.Attr) slog.Attr {
		if kind := attr.Value.Kind(); kind != slog.KindString && kind != slog.KindAny {
			return attr
		}
		return slog.String(attr.Key, passwords.HideRandom(fmt.Sprint(attr.Value.Any())))
	}
	return slog.New(slog.NewTextHandler(out, &slog.HandlerOptions{ReplaceAttr: mask}))
}
