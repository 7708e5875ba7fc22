// SQLite workload: load a small shop, index it, then join, group, sort and update.
#include <stdio.h>

#include "sqlite3.h"

static const char *const statements[] = {
    "CREATE TABLE customer(id INTEGER PRIMARY KEY, name TEXT, region INTEGER)",
    "CREATE TABLE product(id INTEGER PRIMARY KEY, title TEXT, price REAL, details TEXT)",
    "CREATE TABLE sale(id INTEGER PRIMARY KEY, customer INTEGER, product INTEGER, amount INTEGER, day TEXT)",
    "CREATE TABLE audit(sale INTEGER, change INTEGER)",
    "CREATE TRIGGER audited AFTER UPDATE ON sale BEGIN"
    "  INSERT INTO audit VALUES(new.id, new.amount - old.amount); END",
    "BEGIN",
    "WITH RECURSIVE n(i) AS (VALUES(1) UNION ALL SELECT i + 1 FROM n WHERE i < 3000)"
    "  INSERT INTO customer SELECT i, printf('%x-%d', i * 2654435761 % 1000003, i), i * 7 % 23 FROM n",
    "WITH RECURSIVE n(i) AS (VALUES(1) UNION ALL SELECT i + 1 FROM n WHERE i < 800)"
    "  INSERT INTO product SELECT i, hex(i * 40503), i * 37 % 1000 / 4.0,"
    "  json_object('weight', i % 17, 'tags', json_array(i % 3, i % 5)) FROM n",
    "WITH RECURSIVE n(i) AS (VALUES(1) UNION ALL SELECT i + 1 FROM n WHERE i < 30000)"
    "  INSERT INTO sale SELECT i, i * 7919 % 3000 + 1, i * i % 797 + 1, i * 31 % 9 + 1,"
    "  date('2020-01-01', '+' || (i * 13 % 1461) || ' days') FROM n",
    "COMMIT",
    "CREATE INDEX sale_by_customer ON sale(customer, day)",
    "CREATE INDEX sale_by_product ON sale(product)",
    "CREATE UNIQUE INDEX customer_by_name ON customer(name COLLATE NOCASE)",
    "ANALYZE",
    "SELECT region, count(*), sum(amount * price) FROM sale JOIN customer ON customer.id = sale.customer"
    "  JOIN product ON product.id = sale.product GROUP BY region ORDER BY 3 DESC, 1",
    "SELECT name, (SELECT max(day) FROM sale WHERE sale.customer = customer.id) FROM customer"
    "  WHERE name LIKE '%a%1%' ORDER BY 2, 1 LIMIT 20",
    "SELECT substr(day, 1, 7), count(DISTINCT product) FROM sale GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 12",
    "SELECT id, running FROM (SELECT id, sum(amount) OVER (PARTITION BY product ORDER BY day, id) AS running"
    "  FROM sale WHERE id % 3 = 0) ORDER BY running DESC, id LIMIT 10",
    "SELECT details ->> 'weight', count(sale.id) FROM product LEFT JOIN sale ON sale.product = product.id"
    "  GROUP BY 1 ORDER BY 1",
    "UPDATE sale SET amount = amount * 2, product = product % 700 + 1 WHERE id % 5 = 0",
    "DELETE FROM sale WHERE customer IN (SELECT id FROM customer WHERE region < 4)",
    "SELECT count(*), total(change) FROM audit",
    "SELECT count(*) FROM (SELECT customer FROM sale WHERE amount > 12 EXCEPT SELECT id FROM customer WHERE id % 2)",
    "PRAGMA integrity_check",
};

static int print_row(void *unused, int count, char **values, char **names) {
  for (int i = 0; i < count; i++) printf("%s%c", values[i] ? values[i] : "NULL", i + 1 < count ? '|' : '\n');
  return 0;
}

int main(void) {
  sqlite3 *database;
  if (sqlite3_open(":memory:", &database) != SQLITE_OK) return 1;
  for (size_t i = 0; i < sizeof statements / sizeof *statements; i++) {
    if (sqlite3_exec(database, statements[i], print_row, NULL, NULL) != SQLITE_OK) {
      fprintf(stderr, "%s: %s\n", statements[i], sqlite3_errmsg(database));
      return 1;
    }
  }
  return sqlite3_close(database);
}
