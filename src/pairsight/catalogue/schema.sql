CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL);

-- A file, known by its content. The path is bytes, and relative if the file lies in this folder.
-- While its `stamp` holds, the file need not be read to know that it is the same.
CREATE TABLE photos (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  digest TEXT NOT NULL UNIQUE,
  path BLOB NOT NULL,
  stamp TEXT NOT NULL DEFAULT '',
  width INTEGER NOT NULL,
  height INTEGER NOT NULL
);

-- A merge only points one individual at another, so it can be taken back at any time.
CREATE TABLE individuals (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  name TEXT NOT NULL UNIQUE,
  notes TEXT NOT NULL DEFAULT '',
  merged_into INTEGER REFERENCES individuals,
  root INTEGER,
  revision INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX individuals_by_root ON individuals (root);

-- `time` is in seconds by the camera's own clock.
CREATE TABLE sightings (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  state TEXT NOT NULL DEFAULT 'waiting' CHECK (state IN ('waiting', 'confirmed', 'unclear')),
  individual INTEGER REFERENCES individuals CHECK ((individual IS NULL) = (state != 'confirmed')),
  checked INTEGER NOT NULL DEFAULT 0,
  side TEXT NOT NULL DEFAULT '',
  visit TEXT NOT NULL DEFAULT '',
  time REAL,
  zone TEXT NOT NULL DEFAULT '',
  latitude REAL,
  longitude REAL,
  camera TEXT NOT NULL DEFAULT '',
  revision INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX sightings_by_individual ON sightings (individual, time);
CREATE INDEX sightings_by_state ON sightings (state);
CREATE INDEX sightings_by_revision ON sightings (revision);

-- The catalogue's own copy of a box. `embedding` and `closeness` are the current model's.
CREATE TABLE crops (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  file TEXT NOT NULL UNIQUE,
  width INTEGER NOT NULL,
  height INTEGER NOT NULL,
  signature BLOB NOT NULL,
  closeness REAL,
  embedding BLOB
);

-- Without corners it is the whole picture. Only a sighting's best frames have a crop.
CREATE TABLE boxes (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  photo INTEGER NOT NULL REFERENCES photos,
  sighting INTEGER NOT NULL REFERENCES sightings,
  crop INTEGER REFERENCES crops,
  frame INTEGER,
  corners TEXT,
  first_corners TEXT,
  confidence REAL,
  time REAL,
  columns TEXT NOT NULL DEFAULT '{}'
);
CREATE INDEX boxes_by_sighting ON boxes (sighting);
CREATE INDEX boxes_by_photo ON boxes (photo, frame);
CREATE INDEX boxes_by_crop ON boxes (crop);

CREATE TABLE rejections (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  sighting INTEGER NOT NULL REFERENCES sightings,
  individual INTEGER NOT NULL REFERENCES individuals
);
CREATE INDEX rejections_by_sighting ON rejections (sighting);

-- Two individuals that a person has found to be two.
CREATE TABLE apart (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  individual INTEGER NOT NULL REFERENCES individuals,
  other INTEGER NOT NULL REFERENCES individuals
);

-- `changes` is JSON: for each row, its table, its id, and its values before and after.
CREATE TABLE decisions (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  kind TEXT NOT NULL,
  who TEXT NOT NULL,
  time TEXT NOT NULL,
  sighting INTEGER,
  individual INTEGER,
  other INTEGER,
  count INTEGER NOT NULL DEFAULT 1,
  model TEXT,
  probability REAL,
  rank INTEGER,
  undone TEXT,
  undone_by TEXT,
  changes TEXT NOT NULL
);

-- What the model last said of a sighting. `candidates` is JSON: individuals and probabilities.
CREATE TABLE offers (
  sighting INTEGER PRIMARY KEY REFERENCES sightings ON DELETE CASCADE,
  model TEXT NOT NULL,
  verdict TEXT NOT NULL,
  candidates TEXT NOT NULL
);

-- Each crop's best matches, for a model whose score is more than a cosine.
CREATE TABLE scores (
  crop INTEGER NOT NULL REFERENCES crops ON DELETE CASCADE,
  other INTEGER NOT NULL REFERENCES crops ON DELETE CASCADE,
  score REAL NOT NULL,
  PRIMARY KEY (crop, other)
) WITHOUT ROWID;
CREATE INDEX scores_by_other ON scores (other);

CREATE VIEW named AS
SELECT sightings.*, roots.id AS root, roots.name AS identity
FROM sightings
JOIN individuals ON individuals.id = sightings.individual
JOIN individuals AS roots ON roots.id = individuals.root;

CREATE VIEW confirmed AS
SELECT boxes.id AS box, crops.file AS crop, identity, root, visit AS encounter, side, sighting
FROM named JOIN boxes ON boxes.sighting = named.id JOIN crops ON crops.id = boxes.crop;
