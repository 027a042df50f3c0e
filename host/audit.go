package host

import (
	"errors"
	"os"
)

// An auditFile appends records to a file, each on a line of its own. Its one writer,
// a slog handler, makes one Write at a time.
type auditFile struct {
	*os.File
	durable bool // a record counts as written only when it is on the disk
	torn    bool // the file ends in part of a record
}

func openAuditFile(path string, durable bool) (*auditFile, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	// Such a path as /dev/stderr can be neither synced nor read.
	info, err := file.Stat()
	regular := err == nil && info.Mode().IsRegular()
	return &auditFile{File: file, durable: durable && regular, torn: regular && endsMidLine(path, info.Size())}, nil
}

func endsMidLine(path string, size int64) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	var last [1]byte
	_, err = file.ReadAt(last[:], size-1)
	return err == nil && last[0] != '\n'
}

// Write also takes the records of the calls that Close canceled, which end on their
// callers' goroutines, perhaps after the file was closed.
func (a *auditFile) Write(record []byte) (int, error) {
	err := a.append(a.File, record)
	if errors.Is(err, os.ErrClosed) {
		var file *os.File
		if file, err = os.OpenFile(a.Name(), os.O_WRONLY|os.O_APPEND, 0); err == nil {
			err = errors.Join(a.append(file, record), file.Close())
		}
	}
	if err != nil {
		return 0, err
	}
	return len(record), nil
}

func (a *auditFile) append(file *os.File, record []byte) error {
	if a.torn {
		record = append([]byte{'\n'}, record...)
	}
	n, err := file.Write(record)
	if n > 0 {
		a.torn = record[n-1] != '\n'
	}
	if err == nil && a.durable {
		err = file.Sync()
	}
	return err
}
