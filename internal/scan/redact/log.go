package redact

import (
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// Logger returns a logger that masks each message and field.
func Logger(log *zap.Logger) *zap.Logger {
	return log.WithOptions(zap.WrapCore(func(inner zapcore.Core) zapcore.Core { return core{inner} }))
}

// Public is a field that looks like a secret and is none, such as a signed checkpoint.
func Public(key, value string) zap.Field { return zap.Stringer(key, public(value)) }

type public string

func (p public) String() string { return string(p) }

type core struct{ zapcore.Core }

func (c core) With(fields []zap.Field) zapcore.Core { return core{c.Core.With(maskFields(fields))} }

func (c core) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if !c.Enabled(entry.Level) {
		return checked
	}
	return checked.AddCore(entry, c)
}

// Write goes through the inner Check, which is where Caddy's logs filter and sample.
func (c core) Write(entry zapcore.Entry, fields []zap.Field) error {
	entry.Message = Text(entry.Message)
	if checked := c.Core.Check(entry, nil); checked != nil {
		checked.Write(maskFields(fields)...)
	}
	return nil
}

func maskFields(fields []zap.Field) []zap.Field {
	masked := make([]zap.Field, 0, len(fields))
	for _, field := range fields {
		_, isPublic := field.Interface.(public)
		switch {
		case field.Type == zapcore.StringType:
			masked = append(masked, zap.String(field.Key, Text(field.String)))
		case isPublic, field.Interface == nil: // the second is a number, a duration or the like
			masked = append(masked, field)
		default:
			encoder := zapcore.NewMapObjectEncoder()
			field.AddTo(encoder)
			for key, value := range encoder.Fields {
				masked = append(masked, zap.Any(key, Strings(value)))
			}
		}
	}
	return masked
}
