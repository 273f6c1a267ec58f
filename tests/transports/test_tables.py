from tests.regressors import HEADER, ROW


def test_table_route_numbers_rows_and_renames_colliding_column(server):
    table = f"row,{HEADER}\n\nA,{ROW}\n".encode()
    response = server.post("/v1/models/cotton-moisture/table?version=demo", content=table).json()
    assert response["row_numbers"] == [3]
    header, row = response["csv"].splitlines()
    assert header.startswith(f"row,row (2),{HEADER},value,")
    assert row.startswith(f"3,A,{ROW},{response['predictions'][0]['value']},")
    error_response = server.post("/v1/models/waste-item/table", content=table)
    assert (error_response.status_code, error_response.json()["code"]) == (422, "invalid_parameter")
