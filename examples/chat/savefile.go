package main

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/store"
)

const (
	fileFormat  = "patchbay-chat"
	fileVersion = 1
)

// conversationFile names its format, so that no other JSON is taken for it.
type conversationFile struct {
	Format       string          `json:"format"`
	Version      int             `json:"version"`
	Conversation json.RawMessage `json:"conversation"`
}

type checksum [sha256.Size]byte

func readConversation(path string) (*agent.Conversation, checksum, error) {
	if err := checkRegular(path); err != nil {
		return nil, checksum{}, err
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, checksum{}, err
	}
	var file conversationFile
	conversation := new(agent.Conversation)
	switch err = json.Unmarshal(data, &file); {
	case err != nil || file.Format != fileFormat || file.Version < 1:
		err = errors.New("it is damaged, or not a saved chat")
	case file.Version > fileVersion:
		err = store.ErrNewerFormat
	default:
		err = conversation.UnmarshalJSON(file.Conversation)
	}
	if err != nil {
		return nil, checksum{}, fmt.Errorf("%s cannot be read: %w", path, err)
	}
	return conversation, sha256.Sum256(data), nil
}

// writeConversation replaces path in one step, with a file that only its owner can read.
func writeConversation(path string, conversation *agent.Conversation) (checksum, error) {
	encoded, err := conversation.MarshalJSON()
	if err != nil {
		return checksum{}, err
	}
	data, err := json.MarshalIndent(conversationFile{fileFormat, fileVersion, encoded}, "", "  ")
	if err != nil {
		return checksum{}, err
	}
	data = append(data, '\n')
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	temp, err := os.CreateTemp(filepath.Dir(path), ".chat-*")
	if err != nil {
		return checksum{}, err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(data)
	if err = errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return checksum{}, err
	}
	return sha256.Sum256(data), os.Rename(temp.Name(), path)
}
