// A PicoRV32 with 128 KB of block RAM that answers in one cycle, and a port for bytes at 0x1000_0000.
module system (
    input clock,
    input running,
    output trapped,
    output reg sent,
    output reg [7:0] sent_byte
);
    wire writes;
    wire [31:0] address, written;
    wire [3:0] lanes;
    reg [31:0] fetched;
    reg [31:0] memory[0:32767];

    // The image is a word a line, in hexadecimal.
    string image;
    initial if ($value$plusargs("image=%s", image)) $readmemh(image, memory);

    /* verilator lint_off PINMISSING */
    picorv32 #(
        .COMPRESSED_ISA(1),
        .BARREL_SHIFTER(1),
        .ENABLE_FAST_MUL(1),
        .ENABLE_DIV(1),
        .ENABLE_COUNTERS64(0)
    ) core (
        .clk(clock),
        .resetn(running),
        .trap(trapped),
        .mem_ready(1'b1),
        .mem_rdata(fetched),
        .mem_la_write(writes),
        .mem_la_addr(address),
        .mem_la_wdata(written),
        .mem_la_wstrb(lanes)
    );

    always @(posedge clock) begin
        fetched <= memory[address[16:2]];
        sent <= writes && address == 32'h1000_0000;
        sent_byte <= written[7:0];
        for (int lane = 0; lane < 4; lane++)
            if (writes && lanes[lane] && address < 32'h2_0000) memory[address[16:2]][8*lane+:8] <= written[8*lane+:8];
    end
endmodule
