import java.sql.*;
import java.util.*;
import java.util.stream.*;

/** Prints what PostgreSQL's JDBC driver learns from the server at the URL that it is given. */
public class Jdbc {
    static List<String> rows(ResultSet result, String... columns) throws SQLException {
        List<String> rows = new ArrayList<>();
        while (result.next()) {
            List<String> values = new ArrayList<>();
            for (String column : columns) values.add(String.valueOf(result.getString(column)));
            rows.add(String.join(" ", values));
        }
        return rows;
    }

    static void show(String title, ResultSet result, String... columns) throws SQLException {
        System.out.println(title + ": " + String.join("; ", rows(result, columns)));
    }

    static void showMetadata(DatabaseMetaData all) throws SQLException {
        String[] kinds = {"TABLE", "VIEW", "MATERIALIZED VIEW"};
        show("catalogs", all.getCatalogs(), "TABLE_CAT");
        show("schemas", all.getSchemas(), "TABLE_SCHEM");
        show("tables", all.getTables(null, "public", "%", kinds), "TABLE_NAME", "TABLE_TYPE", "REMARKS");
        show("columns", all.getColumns(null, null, "customers", "%"), "COLUMN_NAME", "TYPE_NAME", "COLUMN_SIZE", "IS_NULLABLE");
        ResultSet keys = all.getPrimaryKeys(null, "archive", "lines");
        System.out.println("keys: " + rows(keys, "COLUMN_NAME", "KEY_SEQ").stream().sorted().collect(Collectors.joining("; ")));
        show("indexes", all.getIndexInfo(null, "public", "customers", false, false), "INDEX_NAME", "COLUMN_NAME");
        show("foreign keys", all.getImportedKeys(null, "public", "customers"), "FK_NAME");
        show("functions", all.getFunctions(null, "public", "%"), "FUNCTION_NAME");
        System.out.println("has types: " + rows(all.getTypeInfo(), "TYPE_NAME").contains("timestamptz"));
        System.out.println("has keywords: " + all.getSQLKeywords().contains("qualify"));
    }

    public static void main(String[] arguments) throws Exception {
        try (Connection connection = DriverManager.getConnection(arguments[0])) {
            showMetadata(connection.getMetaData());

            // After five runs the driver names the statement, and takes its values in binary.
            Set<String> answers = new HashSet<>();
            PreparedStatement prepared = connection.prepareStatement(
                "SELECT o.id, total, day, tags, credit FROM orders o, customers WHERE total > ? AND day = ? AND name = ?");
            for (int run = 0; run < 8; run++) {
                prepared.setInt(1, 10);
                prepared.setDate(2, java.sql.Date.valueOf("2024-03-01"));
                prepared.setString(3, "Ann");
                ResultSet row = prepared.executeQuery();
                row.next();
                String tags = Arrays.toString((Object[]) row.getArray(4).getArray());
                answers.add(row.getLong(1) + " " + row.getDouble(2) + " " + row.getDate(3) + " " + tags + " " + row.getBigDecimal(5));
            }
            System.out.println("prepared: " + String.join("; ", answers));

            // The driver sends this with the offset of its own zone, and with no type.
            PreparedStatement moments = connection.prepareStatement(
                "SELECT TIMESTAMP '2024-03-01 09:30' = ? AS clock, TIMESTAMPTZ '2024-03-01 00:30+00' = ? AS instant");
            moments.setTimestamp(1, Timestamp.valueOf("2024-03-01 09:30:00"));
            moments.setTimestamp(2, Timestamp.valueOf("2024-03-01 09:30:00"));
            show("moments", moments.executeQuery(), "clock", "instant");

            connection.setAutoCommit(false);
            connection.setReadOnly(true);
            Statement statement = connection.createStatement();
            statement.setFetchSize(1000);
            ResultSet endless = statement.executeQuery("SELECT * FROM range(1000000000000)");
            long sum = 0;
            for (int row = 0; row < 2500 && endless.next(); row++) sum += endless.getLong(1);
            System.out.println("portions: 0 + 1 + ... + 2499 = " + sum);
            connection.commit();

            show("zone", statement.executeQuery("SHOW TIME ZONE"), "TimeZone");
            statement.setQueryTimeout(1);
            try {
                statement.executeQuery("SELECT max(range % 7) FROM range(1000000000000000)");
            } catch (SQLException error) {
                System.out.println("cancelled: " + error.getSQLState());
            }
        }
    }
}
