CREATE TABLE sample_version (version INTEGER PRIMARY KEY);
CREATE TABLE "sample" (id BYTEA PRIMARY KEY, revision TEXT NOT NULL, expires BIGINT, long_key BYTEA, value BYTEA);
CREATE INDEX sample_expires ON "sample" (expires) WHERE expires IS NOT NULL;
INSERT INTO sample_version VALUES (1);
INSERT INTO sample VALUES ('\x2f6b6579', 'R1', 32503680000000, NULL, '\x76616c7565');
INSERT INTO sample VALUES ('\x2f676f6e65', 'R2', 1000, NULL, NULL);
