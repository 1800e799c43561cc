package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/alecthomas/kong"

	auditv1 "github.com/postern/postern/gen/postern/audit/v1"
	"github.com/postern/postern/internal/auditlog"
)

type auditCheckpointCommand struct {
	VerifierKey bool `help:"Print the public key instead."`
}

func (c *auditCheckpointCommand) Run(ctx context.Context, audit *auditCommand, cli *kong.Context) error {
	client, err := audit.client()
	if err != nil {
		return err
	}
	answer, err := client.GetCheckpoint(ctx, &auditv1.GetCheckpointRequest{})
	if err != nil {
		return audit.explain(err)
	}
	checkpoint := answer.GetCheckpoint()
	if _, err := auditlog.OpenCheckpoint(checkpoint.GetNote(), checkpoint.GetVerifierKey()); err != nil {
		return fmt.Errorf("the gateway's checkpoint %w", err)
	}
	if c.VerifierKey {
		_, err = fmt.Fprintln(cli.Stdout, auditText(checkpoint.GetVerifierKey()))
	} else {
		_, err = fmt.Fprint(cli.Stdout, checkpoint.GetNote())
	}
	return err
}

type auditVerifyCommand struct {
	File        string   `arg:"" optional:"" help:"An export, or - for standard input. Without it, the live log."`
	Checkpoint  string   `placeholder:"FILE" help:"A checkpoint saved earlier, which the log must extend."`
	VerifierKey []string `placeholder:"KEY" sep:"none" help:"The public key that must have signed. Repeat it for a key that was replaced."`
	MaxPruned   *uint64  `placeholder:"N" help:"Fail if more entries than this are pruned. Without retention, give 0."`
	MaxErased   *uint64  `placeholder:"N" help:"Fail if more entries than this were erased with their users."`
}

func (c *auditVerifyCommand) Run(ctx context.Context, audit *auditCommand, cli *kong.Context) error {
	trust := auditlog.Trust{MaxPruned: c.MaxPruned, MaxErased: c.MaxErased}
	for _, key := range c.VerifierKey {
		trust.VerifierKeys = append(trust.VerifierKeys, strings.TrimSpace(strings.TrimPrefix(key, "\uFEFF")))
	}
	if c.Checkpoint != "" {
		saved, err := os.ReadFile(c.Checkpoint)
		if err != nil {
			return fmt.Errorf("read the saved checkpoint: %w", err)
		}
		if trust.Saved = string(saved); trust.Saved == "" {
			return fmt.Errorf("the saved checkpoint %s is empty", c.Checkpoint)
		}
	}
	report, err := c.verify(ctx, audit, trust, auditProgress(cli.Stderr, "checked"))
	if tampered, ok := errors.AsType[*auditlog.TamperError](err); ok {
		return fmt.Errorf("verification FAILED: %w\nIf the live log fails too, it is damaged. %s", tampered, auditlog.Remedy)
	}
	if err != nil {
		return err
	}
	verdict, caveat := "OK", ""
	switch {
	case report.Restarted:
		verdict, caveat = "INCOMPLETE", "These are intact, but the log was started anew after an earlier one was lost or set aside.\n"
	case report.N == 0:
		verdict, caveat = "EMPTY", "There is nothing to verify. If this tenant has been used, its log is lost, or its events have not arrived.\n"
	}
	fmt.Fprintf(cli.Stdout, "%s: %s has %d entries, with the signed root %s\n%s", verdict, auditText(report.Origin), report.N, report.Hash, caveat)
	if report.Pruned > 0 {
		fmt.Fprintf(cli.Stdout, "Retention has pruned the first %d.\n", report.Pruned)
	}
	if report.Pruned > 0 && c.MaxPruned == nil {
		fmt.Fprintln(cli.Stdout, "The log cannot show that they were due. To hold it to your retention period, pass --max-pruned.")
	}
	if report.Erased > 0 {
		fmt.Fprintf(cli.Stdout, "Entries that were erased with their users: %d. A signed %s event accounts for each.\n", report.Erased, auditlog.TypeErased)
	}
	if report.Unerased > 0 {
		fmt.Fprintf(cli.Stdout, "Entries that an erasure lists, and that are still here: %d. It had not finished when the log was read.\n", report.Unerased)
	}
	if trust.Saved != "" {
		fmt.Fprintf(cli.Stdout, "It extends the saved checkpoint of %d entries.\n", report.Saved)
		return nil
	}
	if len(trust.VerifierKeys) == 0 {
		fmt.Fprintln(cli.Stdout, "The key is the one that the log names for itself. To be sure of it, pass --verifier-key.")
	}
	fmt.Fprintln(cli.Stdout, "A log that was rolled back, or rewritten by the key's holder, shows only against --checkpoint.")
	return nil
}

func (c *auditVerifyCommand) verify(ctx context.Context, audit *auditCommand, trust auditlog.Trust, progress func(done, total int64)) (auditlog.Report, error) {
	if c.File == "" {
		log, err := audit.openLog(ctx)
		if err != nil {
			return auditlog.Report{}, err
		}
		defer log.stream.Close()
		return auditlog.Verify(log.header, log.next, trust, progress)
	}
	file := os.Stdin
	if c.File != "-" {
		var err error
		if file, err = os.Open(c.File); err != nil {
			return auditlog.Report{}, err
		}
		defer file.Close()
	}
	// Closing the file is how Ctrl-C ends a long read.
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	export, err := auditlog.NewReader(file)
	if err != nil {
		return auditlog.Report{}, fmt.Errorf("read %s: %w", file.Name(), err)
	}
	return auditlog.Verify(export.Header, export.Next, trust, progress)
}
