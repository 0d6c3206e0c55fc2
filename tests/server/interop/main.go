// Checks a live vlog server with Go's sumdb packages, which share no code with vlog.
//
//	interop URL VKEY OLD_CHECKPOINT_FILE PROOF_FILE
package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

var step string

func check(err error) {
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", step, err)
		os.Exit(1)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func require(holds bool, otherwise string) {
	if !holds {
		check(fmt.Errorf("%s", otherwise))
	}
}

func get(path string) []byte {
	response := must(http.Get(os.Args[1] + "/" + path))
	defer response.Body.Close()
	require(response.StatusCode == 200, path+": "+response.Status)
	return must(io.ReadAll(response.Body))
}

func getHashes(format string, a, b int64) []tlog.Hash {
	var answer struct{ Hashes []tlog.Hash }
	check(json.Unmarshal(get(fmt.Sprintf(format, a, b)), &answer))
	return answer.Hashes
}

func openCheckpoint(data []byte) tlog.Tree {
	key := must(note.NewVerifier(os.Args[2]))
	lines := strings.Split(must(note.Open(data, note.VerifierList(key))).Text, "\n")
	require(len(lines) == 4 && lines[0] == key.Name(), "not this log's checkpoint")
	return tlog.Tree{N: must(strconv.ParseInt(lines[1], 10, 64)), Hash: must(tlog.ParseHash(lines[2]))}
}

// C2SP paths are sumdb's without the height, and with "entries" for "data".
func getTile(tile tlog.Tile) []byte {
	return get(strings.NewReplacer("tile/8/data", "tile/entries", "tile/8/", "tile/").Replace(tile.Path()))
}

type tiles struct{}

func (tiles) Height() int                     { return 8 }
func (tiles) SaveTiles([]tlog.Tile, [][]byte) {}
func (tiles) ReadTiles(wanted []tlog.Tile) (data [][]byte, _ error) {
	for _, tile := range wanted {
		data = append(data, getTile(tile))
	}
	return data, nil
}

func bundledLeafHashes(size int64) (hashes []tlog.Hash) {
	for start := int64(0); start < size; start += 256 {
		tile := tlog.Tile{H: 8, L: -1, N: start / 256, W: 256}
		if size-start < 256 {
			tile.W = int(size - start)
		}
		for data := getTile(tile); len(data) > 0; {
			end := 2 + int(binary.BigEndian.Uint16(data))
			hashes, data = append(hashes, tlog.RecordHash(data[2:end])), data[end:]
		}
	}
	require(int64(len(hashes)) == size, "wrong number of leaves")
	return hashes
}

// The leaf that a disclosure of seven parts stands for, by specs/format.md.
func leafOf(disclosure []byte) []byte {
	lines := bytes.Split(disclosure, []byte("\n"))
	require(len(lines) == 9, "not seven parts")
	commitment := sha256.New()
	for _, part := range lines[1:8] {
		if part[0] == '[' {
			digest := sha256.Sum256(part)
			commitment.Write(digest[:])
		} else {
			commitment.Write(must(hex.DecodeString(string(part))))
		}
	}
	return []byte(fmt.Sprintf("%s %x\n", lines[0], commitment.Sum(nil)))
}

func checkProofFile(text string) int64 {
	head, signed, _ := strings.Cut(text, "\n\n")
	lines := strings.Split(head, "\n")
	require(len(lines) >= 3 && lines[0] == "c2sp.org/tlog-proof@v1", "not a tlog-proof")
	leaf := leafOf(must(base64.StdEncoding.DecodeString(strings.TrimPrefix(lines[1], "extra "))))
	index := must(strconv.ParseInt(strings.TrimPrefix(lines[2], "index "), 10, 64))
	var path tlog.RecordProof
	for _, line := range lines[3:] {
		path = append(path, must(tlog.ParseHash(line)))
	}
	tree := openCheckpoint([]byte(signed))
	check(tlog.CheckRecord(path, tree.N, tree.Hash, index, tlog.RecordHash(leaf)))
	return index + 1
}

func main() {
	step = "checkpoint"
	tree, old := openCheckpoint(get("checkpoint")), openCheckpoint(must(os.ReadFile(os.Args[3])))

	step = "tiles"
	var indexes []int64
	for n := int64(0); n < tree.N; n++ {
		indexes = append(indexes, tlog.StoredHashIndex(0, n))
	}
	hashes := must(tlog.TileHashReader(tree, tiles{}).ReadHashes(indexes))

	step = "bundles"
	for n, hash := range bundledLeafHashes(tree.N) {
		require(hash == hashes[n], "a leaf differs from its tile")
	}

	step = "inclusion"
	for n := tree.N - 1; n >= 0; n -= 37 {
		path := getHashes("v1/proof/inclusion?seq=%d&size=%d", n+1, tree.N)
		check(tlog.CheckRecord(path, tree.N, tree.Hash, n, hashes[n]))
	}

	step = "consistency"
	path := getHashes("v1/proof/consistency?from=%d&to=%d", old.N, tree.N)
	check(tlog.CheckTree(path, tree.N, tree.Hash, old.N, old.Hash))

	step = "proof"
	seq := checkProofFile(string(must(os.ReadFile(os.Args[4]))))
	fmt.Printf("size %d extends %d; proved seq %d\n", tree.N, old.N, seq)
}
