import java.io.IOException;
import java.net.URI;
import java.net.URLEncoder;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Arrays;
import java.util.Locale;
import java.util.regex.Pattern;

/**
 * Stores a table in tensord, and a program that finds the rows that have the largest dot product
 * with a query. Then it calls the program.
 *
 * <pre>TENSORD_URL=http://127.0.0.1:8080 TENSORD_TOKEN=... java Search.java</pre>
 */
final class Search {
  static final String URL = setting("TENSORD_URL", "http://127.0.0.1:8080").replaceAll("/+$", "");
  static final String TOKEN = setting("TENSORD_TOKEN", "");
  static final HttpClient CLIENT =
      HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
  static final String TABLE_NAME = "items/spring sale";
  static final int ROWS = 1000;
  static final int COLUMNS = 4;

  /** An error reply. The JDK has no JSON parser, so only its code, a plain word, is picked out. */
  static final class Problem extends IOException {
    private static final long serialVersionUID = 1;
    final String code;

    Problem(int status, String body) {
      super("HTTP " + status + ": " + body);
      var found = Pattern.compile("\"code\"\\s*:\\s*\"(\\w+)\"").matcher(body);
      code = found.find() ? found.group(1) : ""; // a proxy's reply may have none
    }
  }

  static String setting(String name, String fallback) {
    String value = System.getenv(name);
    return value == null || value.isEmpty() ? fallback : value;
  }

  static HttpResponse<byte[]> call(String method, String path, String contentType, byte[] body)
      throws IOException, InterruptedException {
    var request = HttpRequest.newBuilder(URI.create(URL + path))
        .method(method, HttpRequest.BodyPublishers.ofByteArray(body))
        .header("Content-Type", contentType)
        .timeout(Duration.ofSeconds(70)); // over the server's 60 s, so that its error comes first
    if (!TOKEN.isEmpty()) {
      request.header("Authorization", "Bearer " + TOKEN);
    }
    HttpResponse<byte[]> response;
    try {
      response = CLIENT.send(request.build(), HttpResponse.BodyHandlers.ofByteArray());
    } catch (IOException e) {
      throw new IOException("no reply from " + URL + ": " + e, e);
    }
    if (response.statusCode() >= 300) {
      throw new Problem(response.statusCode(), new String(response.body(), StandardCharsets.UTF_8));
    }
    return response;
  }

  static HttpResponse<byte[]> post(String path, String json)
      throws IOException, InterruptedException {
    return call("POST", path, "application/json", json.getBytes(StandardCharsets.UTF_8));
  }

  /** Stores a program, which any client can then call by sending only a query. */
  static void storeSearch(String session) throws IOException, InterruptedException {
    // A raw reply holds one tensor, so ids and scores are paired in float64, which holds both.
    // The name goes in unescaped: use a JSON library for names that are not your own.
    String program = """
        {"parameters": {"query": {"dtype": "float32", "shape": [%s]}},
         "steps": [{"op": "matmul", "input": "%s", "other": "query", "as": "scores"},
                   {"op": "topk", "input": "scores", "k": 3, "as": ["best", "ids"]},
                   {"op": "cast", "input": "ids", "dtype": "float64", "as": "ids"},
                   {"op": "stack", "tensors": ["ids", "best"], "dim": 1, "as": "pairs"}],
         "return": ["pairs"]}
        """.formatted(COLUMNS, TABLE_NAME);
    byte[] body = program.getBytes(StandardCharsets.UTF_8);
    call("PUT", session + "/programs/search", "application/json", body);
  }

  /** Calls the stored program, and prints the three best rows. */
  static void search(String session, float... query) throws IOException, InterruptedException {
    String body = "{\"inputs\": {\"query\": " + Arrays.toString(query) + "}}";
    byte[] raw = post(session + "/programs/search?format=raw", body).body();
    var pairs = ByteBuffer.wrap(raw).order(ByteOrder.LITTLE_ENDIAN).asDoubleBuffer();
    while (pairs.hasRemaining()) {
      System.out.printf(Locale.ROOT, "row %d scores %.4f%n", (long) pairs.get(), pairs.get());
    }
  }

  static void uploadAndSearch(String session) throws IOException, InterruptedException {
    var table = ByteBuffer.allocate(ROWS * COLUMNS * Float.BYTES).order(ByteOrder.LITTLE_ENDIAN);
    for (long i = 0; i < ROWS * COLUMNS; i++) { // row after row
      table.putFloat(i * i % 10007 / 10007f);
    }
    // URLEncoder is for forms: it writes a space as "+", which in a path is a plus sign.
    String name = URLEncoder.encode(TABLE_NAME, StandardCharsets.UTF_8).replace("+", "%20");
    String path = session + "/tensors/" + name + "?dtype=float32&shape=" + ROWS + "," + COLUMNS;
    call("PUT", path, "application/octet-stream", table.array());
    storeSearch(session);
    search(session, 0.5f, -1, 0.25f, 2);

    try {
      search(session, 0.5f, -1);
    } catch (Problem refusal) {
      if (!refusal.code.equals("invalid_shape")) {
        throw refusal;
      }
      System.out.println("a query of the wrong length is refused: " + refusal.code);
    }
  }

  public static void main(String[] args) throws InterruptedException {
    try {
      // The session expires, in case this process dies before it cleans up.
      var created = post("/v1/sessions", "{\"ttl_seconds\": 600}");
      String session = created.headers().firstValue("Location").orElseThrow();
      try {
        uploadAndSearch(session);
      } finally {
        call("DELETE", session, "application/json", new byte[0]);
      }
    } catch (IOException | IllegalArgumentException e) { // the second is for a malformed URL
      System.err.println(e.getMessage());
      System.exit(1);
    }
  }
}
