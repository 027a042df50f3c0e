CREATE TABLE sample_version (version INTEGER PRIMARY KEY);
CREATE TABLE "sample" (id BLOB PRIMARY KEY, revision TEXT NOT NULL, expires BIGINT, long_key BLOB, value BLOB);
CREATE INDEX sample_expires ON "sample" (expires) WHERE expires IS NOT NULL;
INSERT INTO sample_version VALUES (1);
INSERT INTO sample VALUES (x'2f6b6579', 'R1', 32503680000000, NULL, x'76616c7565');
INSERT INTO sample VALUES (x'2f676f6e65', 'R2', 1000, NULL, NULL);
