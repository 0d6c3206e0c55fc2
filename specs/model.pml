/* Commit, crash, second writer, a key's retirement, restore and witness. See model.md.
 * Steps are numbered as in storage.md. -DNO_... takes out one guard. */

#ifndef ENTRIES
#define ENTRIES 2 /* At most 4. */
#endif
#ifndef FAULTS
#define FAULTS 2
#endif

/* Each entry is a bit, the next one higher, so a history is a number and stands for its own head.
 * A set of heads has one bit for each such number. */
#define ONLY(h) (1 << (h))
#define PREFIXES(h) (1 | ONLY(h & 1) | ONLY(h & 3) | ONLY(h & 7) | ONLY(h))
#define EXTENDS_ALL(h, set) (((set) & ~PREFIXES(h)) == 0)
#define EXTENDS(h, old) EXTENDS_ALL(h, ONLY(old))
#define CONSISTENT(a, b) (EXTENDS(a, b) || EXTENDS(b, a))
#define SIZE(h) ((h & 1) + (h >> 1 & 1) + (h >> 2 & 1) + (h >> 3 & 1))
#define LARGER(a, b) (SIZE(b) > SIZE(a) -> b : a)

/* A head that holds the retirement is signed by the new key alone. Any other carries the old key's signature. */
#define OLD_KEY 1
#define NEW_KEY 2
#define KEY_OF(h) ((h & retirement) -> NEW_KEY : OLD_KEY)

/* What a writer takes a checkpoint file to say. The empty head binds nobody. */
#ifdef NO_UNKNOWN_KEY_CHECK
#define READ(file) ((ring & KEY_OF(file)) -> file : 0)
#else
#define READ(file) file
#endif

mtype = { NEW, READY, APPENDED, COMMITTED, VETTED };

typedef Writer {
    mtype at = NEW;
    byte head;   /* What this commit makes. */
    int seen;    /* The heads read in step 1. */
    byte larger; /* What step 7 will write. */
    byte own;    /* The last head that this process answered with. */
    byte told    /* What the witness told it. */
};
Writer writers[2];
#define me writers[id]
#define other writers[1 - id]
#define NOBODY(step) (writers[0].at != step && writers[1].at != step)

byte db, wal, disk;        /* log.db: what readers see, what was last written, and what is synced. */
byte newest, synced, lost; /* checkpoint, checkpoint.synced, and what a witness said was lost. */
byte ring = OLD_KEY;       /* The keys in the key file. */
byte retirement;           /* The entry that retires the old key, or 0. */
byte recorded, cosigned;   /* The witness's state. */
byte requests[2];          /* The head that each of its handlers has checked, or 0. */
byte entries, faults;

/* Only the properties read these. */
int public = 1;            /* Every head whose signature has left a writer. */
byte longest, acked;       /* The largest of them, and the largest that answered an append. */
byte bound, bound_synced;  /* What a restore must not undo unnoticed; and the same after a power loss. */
byte noticed;              /* A head that a writer has found to be lost. */
bool restored;

#define no_entry_lost (restored || EXTENDS(disk, acked))
#define one_history (restored || CONSISTENT(me.head, longest))
#ifdef ALLOW_FALSE_ALARMS
#define no_false_alarm true
#else
#define no_false_alarm restored
#endif
#define not_signed_over (CONSISTENT(me.head, bound) && EXTENDS(me.head, me.own))
#define witness_heeded (EXTENDS(db, me.told) && EXTENDS(db, noticed))
#define no_fork_cosigned CONSISTENT(requests[id], cosigned)

/* The name goes into Spin's message. */
#define CHECK(property) holds_##property = property; assert(holds_##property)
hidden byte holds_no_entry_lost, holds_one_history, holds_no_false_alarm;
hidden byte holds_not_signed_over, holds_witness_heeded, holds_no_fork_cosigned;

inline end_commit(w) { w.at = READY; w.head = 0; w.seen = 0; w.larger = 0 }
inline kill(w) { end_commit(w); w.at = NEW; w.own = 0; w.told = 0 }

inline publish() {
    CHECK(one_history);
    public = public | ONLY(me.head);
    longest = (restored -> 0 : LARGER(longest, me.head))
}

/* Sequencer.inquire and learn. */
inline inquire() {
    me.told = cosigned;
#ifdef NO_INQUIRY
    me.at = READY
#else
    if
    :: EXTENDS(db, cosigned) -> me.at = READY
    :: else ->
        CHECK(no_false_alarm);
#ifndef NO_LOST_FILE
        lost = LARGER(lost, cosigned);
#endif
        noticed = cosigned;
        me.told = 0
    fi
#endif
}

/* Steps 1 to 4. */
inline begin() {
    me.seen = ONLY(READ(newest)) | ONLY(READ(synced)) | ONLY(lost);
#ifndef NO_OWN_HEAD
    me.seen = me.seen | ONLY(me.own);
#endif
    if
#ifndef NO_ROLLBACK_CHECK
    :: !EXTENDS_ALL(db, me.seen) -> CHECK(no_false_alarm); end_commit(me)
#endif
    :: !(ring & KEY_OF(db)) -> CHECK(no_false_alarm); end_commit(me)
    :: else ->
        CHECK(witness_heeded);
        me.at = APPENDED;
        if
        :: entries < ENTRIES -> me.head = db | 1 << entries; entries++
        :: me.head = db /* Every entry is a duplicate. */
        :: entries < ENTRIES && !retirement -> /* The new key is on disk before an event names it. */
            ring = OLD_KEY | NEW_KEY; retirement = 1 << entries; me.head = db | retirement; entries++
        :: me.own & retirement -> ring = NEW_KEY; me.head = db /* A later commit destroys the old key. */
        fi
    fi
}

/* Step 5, as far as the sync. */
inline write_wal() {
    wal = me.head;
#ifdef NO_SIGN_AFTER_SYNC
    publish()
#endif
}

inline commit() {
    if
#ifdef NO_SYNC_OF_DUPLICATES
    :: me.head == db
#endif
    :: else ->
        write_wal();
        db = wal;
#ifndef NO_SYNC
        disk = wal
#endif
    fi;
    me.at = COMMITTED
}

/* Steps 6 and 7: Guard.advance reads the file, and Sequencer._vet_rival judges what is there. */
inline vet() {
    me.larger = (READ(newest) -> newest : READ(synced));
    if
#ifndef NO_RIVAL_CHECK
    :: !(me.seen & ONLY(me.larger)) && !(EXTENDS(db, me.larger) && EXTENDS(db, me.head)) ->
        CHECK(no_false_alarm);
        end_commit(me)
#endif
    :: else ->
#ifdef NO_KEEP_LARGER
        me.larger = me.head;
#endif
        me.larger = LARGER(me.head, me.larger);
        me.seen = 0;
        me.at = VETTED
    fi
}

/* The rest of step 7, and step 8. */
inline answer(sync_due) {
#ifndef NO_CHECKPOINT_FILE
    newest = me.larger;
#endif
    publish();
    acked = (restored -> 0 : LARGER(acked, me.head));
    CHECK(no_entry_lost);
    CHECK(not_signed_over);
    bound = LARGER(bound, me.head);
    if
    :: sync_due ->
#ifndef NO_SYNCED_FILE
        synced = me.larger;
#endif
        bound_synced = bound
    :: else
    fi;
    me.own = me.head;
    me.told = 0;
    end_commit(me)
}

#ifdef NO_WRITE_LOCK
#define write_lock_free true
#else
#define write_lock_free (other.at != APPENDED)
#endif
#ifdef NO_FILE_LOCK
#define file_lock_free true
#else
#define file_lock_free (other.at != VETTED)
#endif

proctype writer(bit id) {
    do
    :: d_step { me.at == NEW -> inquire() }
    :: d_step { me.at == NEW -> me.at = READY } /* The witness is out of reach. */
    :: atomic { me.at == READY && write_lock_free -> begin() }
    :: d_step { me.at == APPENDED -> commit() }
    :: d_step { me.at == COMMITTED && file_lock_free -> vet() }
    :: d_step { me.at == VETTED -> answer(false) }
    :: d_step { me.at == VETTED -> answer(true) }
    :: d_step { me.at != NEW && faults < FAULTS -> faults++; kill(me) }
    :: atomic { /* The commit fails or its writer is killed, after the write and before the sync. */
        me.at == APPENDED && faults < FAULTS -> faults++;
        write_wal();
        if :: db = wal :: skip fi;
        if :: end_commit(me) :: kill(me) fi
    }
    od
}

/* Any member of a set of heads. */
inline choose(head, set) {
    head = 0;
    do
    :: (set) & ONLY(head) -> break
    :: (set) >> head > 1 -> head++
    od
}

inline lose_power() {
    kill(writers[0]);
    kill(writers[1]);
    if :: db = disk :: disk = db :: db = wal; disk = wal fi;
    wal = db;
    choose(copy, PREFIXES(newest)); /* Torn, stale or whole. */
    newest = copy;
    bound = bound_synced;
    CHECK(no_entry_lost)
}

/* Any copy, the newest included, with the writers stopped or still running. */
inline restore() {
    choose(copy, public | PREFIXES(db));
    db = copy; wal = copy; disk = copy;
    restored = true; longest = 0; acked = 0;
    writers[0].told = 0; writers[1].told = 0;
    if :: kill(writers[0]); kill(writers[1]) :: skip fi;
    if :: ring = KEY_OF(copy) :: skip fi; /* With the copy's key, or without. */
    if
    :: skip /* The checkpoint files stay. */
    :: NOBODY(VETTED) -> /* The whole folder. */
        newest = copy; synced = copy; lost = 0;
        bound = copy; bound_synced = copy; noticed = 0
    fi
}

proctype world() {
    byte copy;
    do
    :: atomic { faults < FAULTS -> faults++; lose_power(); copy = 0 }
    :: atomic { faults < FAULTS && NOBODY(APPENDED) -> faults++; restore(); copy = 0 }
    od
}

inline cosign() {
    CHECK(no_fork_cosigned);
    cosigned = LARGER(cosigned, requests[id])
}

#ifdef NO_WITNESS_LOCK
#define witness_lock_free true
#else
#define witness_lock_free (requests[1 - id] == 0)
#endif

/* Witness.add_checkpoint. Anyone may send it any head that the log ever signed.
 * The handlers are alike, so the second runs only while the first is busy. */
proctype handler(bit id) {
    do
    :: atomic {
        requests[id] == 0 && witness_lock_free && (id == 0 || requests[0]) ->
        choose(requests[id], public);
#ifndef NO_WITNESS_CHECK
        requests[id] = (EXTENDS(requests[id], recorded) -> requests[id] : 0)
#endif
    }
    :: d_step { requests[id] -> recorded = requests[id]; cosign(); requests[id] = 0 }
    :: d_step { requests[id] && faults < FAULTS -> faults++; recorded = requests[id]; requests[id] = 0 }
    :: d_step { /* A crash, like the line above, but before the record is synced. */
        requests[id] && faults < FAULTS -> faults++;
#ifdef NO_RECORD_FIRST
        cosign();
#endif
        requests[id] = 0
    }
    od
}

init {
    atomic { run writer(0); run writer(1); run world(); run handler(0); run handler(1) }
}
