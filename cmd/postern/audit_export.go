package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/alecthomas/kong"

	auditv1 "github.com/postern/postern/gen/postern/audit/v1"
	"github.com/postern/postern/gen/postern/audit/v1/auditv1connect"
	"github.com/postern/postern/internal/auditlog"
)

// liveLog reads the gateway's log as an auditlog.Reader reads a file.
type liveLog struct {
	audit   *auditCommand
	stream  auditv1connect.AuditServiceExportLogClientStream
	header  auditlog.Header
	size    int64
	pending []*auditv1.Entry
}

func (c *auditCommand) openLog(ctx context.Context) (*liveLog, error) {
	client, err := c.client()
	if err != nil {
		return nil, err
	}
	stream, err := client.ExportLog(ctx, &auditv1.ExportLogRequest{})
	if err != nil {
		return nil, c.explain(err)
	}
	first, err := stream.Receive()
	if err != nil {
		_ = stream.Close()
		return nil, c.explain(err)
	}
	log := &liveLog{audit: c, stream: stream, size: int64(first.GetCheckpoint().GetSize()) - int64(first.GetPruned()), header: auditlog.HeaderOf(first)}
	for range first.GetErasures() {
		message, err := stream.Receive()
		if err != nil {
			_ = stream.Close()
			return nil, c.explain(err)
		}
		log.header.Erasures = append(log.header.Erasures, auditlog.ErasureOf(message.GetErasure()))
	}
	return log, nil
}

func (l *liveLog) next() (auditlog.Entry, error) {
	for len(l.pending) == 0 {
		message, err := l.stream.Receive()
		if errors.Is(err, io.EOF) {
			return auditlog.Entry{}, io.EOF
		}
		if err != nil {
			return auditlog.Entry{}, l.audit.explain(err)
		}
		l.pending = message.GetEntries()
	}
	entry := l.pending[0]
	l.pending = l.pending[1:]
	return auditlog.EntryOf(entry), nil
}

// auditProgress prints a line for each tenth of a long log, and at least for each million entries.
func auditProgress(out io.Writer, verb string) func(done, total int64) {
	return func(done, total int64) {
		if step := min(max(total/10, 10_000), 1_000_000); done%step == 0 && done < total {
			fmt.Fprintf(out, "%s %d of %d entries (%d%%)\n", verb, done, total, 100*done/total)
		}
	}
}

type auditExportCommand struct {
	Format string `enum:"jsonl,csv,table" default:"jsonl" help:"One of ${enum}. Only jsonl can be verified."`
}

func (c *auditExportCommand) Run(ctx context.Context, audit *auditCommand, cli *kong.Context) error {
	log, err := audit.openLog(ctx)
	if err != nil {
		return err
	}
	defer log.stream.Close()
	out := bufio.NewWriterSize(cli.Stdout, 64<<10)
	if err := errors.Join(c.write(out, log, auditProgress(cli.Stderr, "exported")), out.Flush()); err != nil {
		return fmt.Errorf("the export is not complete: %w", err)
	}
	if log.header.Problem != "" {
		return fmt.Errorf("the export has no new checkpoint, because the log is damaged: %s", auditText(log.header.Problem))
	}
	return nil
}

func (c *auditExportCommand) write(out *bufio.Writer, log *liveLog, progress func(done, total int64)) error {
	verifiable := c.Format == "jsonl"
	if verifiable {
		if _, err := out.Write(log.header.AppendLines(nil)); err != nil {
			return err
		}
	}
	printer := &auditPrinter{out: out, format: c.Format}
	var events []*auditv1.Event
	for done := int64(1); ; done++ {
		entry, err := log.next()
		switch {
		case errors.Is(err, io.EOF):
			return printer.print(events)
		case err != nil:
		case verifiable:
			_, err = out.Write(entry.AppendLine(out.AvailableBuffer()))
		case entry.ErasedBy != 0:
		default:
			var event *auditv1.Event
			event, err = entry.Event()
			if events = append(events, event); err == nil && len(events) == 1000 {
				events, err = events[:0], printer.print(events)
			}
		}
		if err != nil {
			return err
		}
		progress(done, log.size)
	}
}
