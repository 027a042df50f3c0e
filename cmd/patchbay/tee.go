package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/spf13/cobra"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/proc"
	"github.com/patchbay/patchbay/internal/transcript"
)

const (
	defaultLinger = 10 * time.Second
	// teeGrace is short, so that the server is gone before a host that has asked
	// the proxy to terminate goes on to kill it.
	teeGrace          = time.Second
	minTranscriptSize = 1 << 10
)

type teeFlags struct {
	output        string
	force, redact bool
	keys, texts   []string
	linger        time.Duration
	record        transcript.RecordOptions
}

func (a *app) teeCommand() *cobra.Command {
	var f teeFlags
	cmd := &cobra.Command{
		Use:   "tee --output FILE -- COMMAND [ARG...]",
		Short: "Record what a client and a stdio server say",
		Long: `Stand in for a server's command: pass every byte on unchanged, in both directions, and write
a transcript for "patchbay replay" or for package mcptest. The exit code is the server's.`,
		Example: `  patchbay tee --output session.jsonl -- ./server --stdio
  patchbay tee --output transcripts/ --redact -- npx -y @modelcontextprotocol/server-memory`,
		DisableFlagsInUseLine: true,
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case cmd.ArgsLenAtDash() != 0 || len(args) == 0:
				return errors.New(`the server's command must follow "--", and only flags may stand before it`)
			case f.output == "":
				return errors.New("--output must name a file or a folder")
			case f.record.FileBytes < minTranscriptSize || f.record.FileBytes > transcript.MaxBytes:
				return fmt.Errorf("--max-bytes is from %d to %d", minTranscriptSize, transcript.MaxBytes)
			case f.record.MessageBytes < 1 || f.record.MessageBytes > codec.DefaultMaxBytes:
				return fmt.Errorf("--max-message is from 1 to %d", codec.DefaultMaxBytes)
			case f.linger <= 0:
				return errors.New("--linger must be above zero")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return a.tee(cmd.Context(), args, f) },
	}
	flags := cmd.Flags()
	flags.StringVarP(&f.output, "output", "o", "", "the transcript's `file`, or a folder that gets a new one at each start")
	flags.BoolVar(&f.force, "force", false, "replace the file if it is a transcript")
	flags.Int64Var(&f.record.FileBytes, "max-bytes", transcript.DefaultFileBytes, "stop recording at this `size`")
	flags.IntVar(&f.record.MessageBytes, "max-message", transcript.DefaultMessageBytes, "of a longer line, record only its `size` and id")
	flags.BoolVar(&f.redact, "redact", false, "keep what looks like a credential out of the transcript")
	flags.StringArrayVar(&f.keys, "redact-key", nil, "redact, and also the values of keys with this `word` in them")
	flags.StringArrayVar(&f.texts, "redact-text", nil, "redact, and also text that matches this `regexp`")
	flags.DurationVar(&f.linger, "linger", defaultLinger, "once the input has ended, stop a server that is silent for this `time`")
	return cmd
}

func (a *app) tee(ctx context.Context, command []string, f teeFlags) error {
	patterns, err := compilePatterns("--redact-text", f.texts)
	if err != nil {
		return err
	}
	if f.redact || len(f.keys)+len(patterns) > 0 {
		f.record.Redactor = transcript.NewRedactor(f.keys, patterns, os.Environ())
	}
	f.record.OnStop = func(err error) { a.note("patchbay: no longer recording: %v", err) }
	path, replaces, err := transcriptPath(f.output, f.force)
	if err != nil {
		return usageError("%w", err)
	}
	// The file comes second, so that a mistyped command neither leaves nor replaces one.
	server, err := proc.Start(proc.Spec{Command: command[0], Args: command[1:], InheritEnv: true, Stderr: os.Stderr, Grace: teeGrace})
	if err != nil {
		return err
	}
	defer server.Stop()
	if replaces {
		if err := os.Remove(path); err != nil {
			return usageError("%w", err)
		}
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return usageError("%w", err)
	}
	recorder, err := transcript.NewRecorder(file, f.record)
	if err != nil {
		return usageError("%w", errors.Join(err, file.Close()))
	}
	ending := a.proxy(ctx, server, recorder, f.linger)
	code := exitCode(server.Err())
	if err := errors.Join(recorder.Close(ending, code), file.Close()); err != nil {
		f.record.OnStop(err)
	}
	if code != 0 {
		return &exitError{code: code}
	}
	return nil
}

func compilePatterns(flag string, sources []string) (patterns []*regexp.Regexp, err error) {
	for _, source := range sources {
		pattern, err := regexp.Compile(source)
		if err != nil {
			return nil, usageError("%s: %w", flag, err)
		}
		if pattern.MatchString("") {
			return nil, usageError("%s: %q matches even empty text", flag, source)
		}
		patterns = append(patterns, pattern)
	}
	return patterns, nil
}

// transcriptPath returns the file to create, and whether one is there that may go.
func transcriptPath(output string, force bool) (path string, replaces bool, err error) {
	info, err := os.Stat(output)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		_, err = os.Stat(filepath.Dir(output))
		return output, false, err
	case err != nil:
		return "", false, err
	case info.IsDir():
		return filepath.Join(output, fmt.Sprintf("%s-%d.jsonl", time.Now().UTC().Format("20060102T150405.000Z"), os.Getpid())), false, nil
	case !info.Mode().IsRegular():
		return "", false, fmt.Errorf("%s is neither a file nor a folder", output)
	case !force:
		return "", false, fmt.Errorf("%s exists: name another file or a folder, or give --force", output)
	case info.Size() > 0:
		if _, err := transcript.ReadFile(output); err != nil {
			return "", false, fmt.Errorf("--force replaces only a transcript that can be read: %w", err)
		}
	}
	return output, true, nil
}
